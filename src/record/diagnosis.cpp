#include "record/diagnosis.h"

#include <elf.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace lmprof::record {
namespace {

std::filesystem::path find_program(const std::string& program) {
  const char* search_path = std::getenv("PATH");
  if (program.find('/') != std::string::npos || search_path == nullptr) return program;
  std::istringstream folders(search_path);
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::filesystem::path candidate = std::filesystem::path(folder) / program;
    if (access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return program;
}

// A program that names no loader loads no libraries, the probe among them.
bool is_static(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  Elf64_Ehdr header{};
  if (!file.read(reinterpret_cast<char*>(&header), sizeof(header)) ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64) {
    return false;
  }
  file.seekg(static_cast<std::streamoff>(header.e_phoff));
  for (int index = 0; index < header.e_phnum; ++index) {
    Elf64_Phdr segment{};
    if (!file.read(reinterpret_cast<char*>(&segment), sizeof(segment)) ||
        segment.p_type == PT_INTERP) {
      return false;
    }
  }
  return true;
}

}  // namespace

std::string explain_empty_recording(const std::string& program, const abi::SessionHeader& session) {
  const std::string name = std::filesystem::path(program).filename();
  const std::string rebuild =
      "a build with shared libraries, as llama.cpp's default is (-DBUILD_SHARED_LIBS=ON).";
  const bool sees_gpus = session.hooks == abi::Level::kKernel;
  const std::string level = sees_gpus ? "" : " GPU work is recorded only at --level kernel.";
  if (session.engine_processes > 0) {
    return "An engine or a GPU library was there, but nothing was loaded or evaluated. Check the "
           "command's own output and arguments." +
           level;
  }
  if (session.processes > 0) {
    return "No engine and no GPU work was found in " + name + " or the processes it started." +
           level +
           " lmprof sees llama.cpp and TVM through their libraries: if they are linked in "
           "statically, use " +
           rebuild +
           " If a launcher clears the environment or leaves the engine in the background, put "
           "lmprof after it.";
  }
  if (is_static(find_program(program))) {
    return name + " is statically linked, so lmprof's probe could not be loaded into it. Use " +
           rebuild;
  }
  return "lmprof's probe was not loaded into " + name +
         ". That happens with setuid programs and with those built for another architecture or C "
         "library. Record the engine's own program directly.";
}

}  // namespace lmprof::record
