// Looks at a program's files for an engine, and for the slots through which the probe would see it.
#include <sys/stat.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include "abi/program_file.h"
#include "record/checkup.h"
#include "record/elf_file.h"

namespace lmprof::record {
namespace {

namespace fs = std::filesystem;
using sensors::Survey;

constexpr char kEngine[] = "engine";
constexpr char kDetail[] = "level of detail";
constexpr char kRebuild[] =
    "build it with shared libraries, as llama.cpp's default is (-DBUILD_SHARED_LIBS=ON)";

// By file name.
using Modules = std::map<std::string, ElfFile>;

bool is_engines(const std::string& name) {
  return std::ranges::any_of(
      std::array{"libllama", "libggml", "libtvm", "libmlc", "libmtmd", "libwhisper"},
      [&](const char* start) { return name.starts_with(start); });
}

fs::path find_library(const std::string& name, const fs::path& user, const ElfFile& file) {
  const char* variable = std::getenv("LD_LIBRARY_PATH");
  std::istringstream folders(std::string(variable != nullptr ? variable : "") + ":" +
                             file.search_path +
                             ":$ORIGIN:$ORIGIN/../lib:/usr/local/lib:/usr/lib:/usr/lib64:/usr/lib/"
                             "x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu");
  for (std::string folder; std::getline(folders, folder, ':');) {
    for (const std::string_view origin : {"$ORIGIN", "${ORIGIN}"}) {
      if (folder.starts_with(origin)) folder.replace(0, origin.size(), user.parent_path());
    }
    if (!folder.empty() && sensors::is_present(fs::path(folder) / name))
      return fs::path(folder) / name;
  }
  return {};
}

void add_with_libraries(const fs::path& path, Modules& modules) {
  const std::optional<ElfFile> file = ElfFile::read(path);
  if (!file || !modules.try_emplace(path.filename(), *file).second) return;
  for (const std::string& name : file->needed) {
    if (is_engines(name)) add_with_libraries(find_library(name, path, *file), modules);
  }
  // ggml may load its back ends later, from beside itself.
  if (!path.filename().native().starts_with("libggml.so")) return;
  for (const fs::path& backend : sensors::entries(path.parent_path(), "libggml-"))
    add_with_libraries(backend, modules);
}

bool mentions(const fs::path& path, std::string_view word) {
  std::ifstream file(path, std::ios::binary);
  std::string window(1 << 20, '\0');
  while (file.read(window.data() + word.size(),
                   static_cast<std::streamsize>(window.size() - word.size()))
             .gcount() > 0) {
    if (window.find(word) != std::string::npos) return true;
    std::copy(window.end() - std::ssize(word), window.end(), window.begin());
  }
  return false;
}

std::string libc_of(const ElfFile& file) {
  for (const std::string& name : file.needed) {
    if (name == "libc.so.6") return "glibc";
  }
  return "musl or Bionic";
}

// Whether the probe can be loaded into it.
bool check_loading(Survey& survey, const fs::path& path, const ElfFile& file,
                   const fs::path& probe_path) {
  const std::optional<ElfFile> probe = ElfFile::read(probe_path);
  struct stat status {};
  if (file.interpreter.empty()) {
    survey.cannot(kDetail, "nothing inside it, since it is statically linked", kRebuild);
  } else if (probe && (probe->machine != file.machine || libc_of(*probe) != libc_of(file))) {
    survey.cannot(
        kDetail, "nothing inside it, since it is for another processor or C library than the probe",
        "make a build for it with `scripts/build --for`, and record with --on");
  } else if (stat(path.c_str(), &status) == 0 && (status.st_mode & (S_ISUID | S_ISGID)) != 0) {
    survey.cannot(kDetail,
                  "nothing inside it, since the loader preloads nothing into a setuid program",
                  "record a copy without that bit");
  } else {
    return true;
  }
  return false;
}

void check_ggml(Survey& survey, const Modules& modules, const std::string& engine, bool has_ops) {
  const bool has_phases = engine != "ggml";
  std::vector<std::string> backends;
  for (const auto& [name, file] : modules) {
    if (!name.starts_with("libggml-") || name.starts_with("libggml-base")) continue;
    const std::string backend = name.substr(8, name.find_first_of(".-", 8) - 8);
    if (std::find(backends.begin(), backends.end(), backend) == backends.end())
      backends.push_back(backend);
  }
  survey.can(
      kEngine,
      engine + (backends.empty() ? "" : ", with the back ends " + sensors::list_some(backends)));
  if (has_ops)
    return survey.can(kDetail, has_phases ? "phases with token counts, and every op on every thread"
                                          : "each graph as a phase, and every op on every thread");
  survey.cannot(kDetail,
                std::string(has_phases ? "phases, but " : "") +
                    "no ops on the CPU, since this ggml has no per-op call to hook",
                "build it as shared libraries, without -Bsymbolic or link-time optimisation");
}

}  // namespace

void check_program(Survey& survey, const fs::path& probe, const std::string& program) {
  std::error_code error;
  std::array<char, PATH_MAX> buffer{};
  const fs::path path = fs::canonical(abi::search_path(program.c_str(), buffer), error);
  if (error)
    return survey.cannot(kEngine, program + " was not found", "check the name, or give its path");
  const std::optional<ElfFile> file = ElfFile::read(path);
  if (!file || path.filename().native().starts_with("python")) {
    return survey.cannot(
        kEngine,
        "unknown until it runs, since this is a script, an interpreter or no 64-bit program",
        "record it: lmprof follows what it loads and starts");
  }
  if (!check_loading(survey, path, *file, probe)) return;

  Modules modules;
  add_with_libraries(path, modules);
  const auto has_slot = [&](const char* symbol) {
    return std::any_of(modules.begin(), modules.end(),
                       [&](const auto& entry) { return entry.second.slots.contains(symbol); });
  };
  const bool has_ops = has_slot("ggml_cpu_extra_compute_forward");
  if (has_slot("llama_decode") || has_slot("llama_process"))
    return check_ggml(survey, modules, "llama.cpp", has_ops);
  if (has_slot("whisper_full_with_state"))
    return check_ggml(survey, modules, "whisper.cpp", has_ops);
  if (has_slot("ggml_backend_graph_compute_async"))
    return check_ggml(survey, modules, "ggml", has_ops);
  if (has_slot("OrtGetApiBase") || has_slot("OgaCreateGenerator")) {
    survey.can(kEngine, "ONNX Runtime");
    return survey.can(kDetail, "phases with token counts, and every node");
  }
  if (path.filename() == "ollama") {
    survey.can(kEngine, "ollama");
    return survey.can(kDetail, "on the CPU, phases with token counts and every op of its runners");
  }
  if (mentions(path, "DiskPrefetchWeightsProvider::")) {
    survey.can(kEngine, "OnnxStream");
    return survey.can(kDetail, "diffusion steps, and with --ops-printf every op");
  }
  if (has_slot("TVMFFIFunctionGetGlobal")) {
    survey.can(kEngine, "TVM");
    return survey.can(
        kDetail,
        "each operator, and phases with token counts if the model's functions have MLC's names");
  }
  if (mentions(path, "GGML_ASSERT")) {
    survey.can(kEngine, "ggml, linked into the program");
    return survey.cannot(kDetail, "only its GPU work, since it has no slots to hook", kRebuild);
  }
  survey.cannot(kEngine, "none is linked to it",
                "record it: an engine that it loads later is seen, and so is GPU work");
}

}  // namespace lmprof::record
