// Finds a program's file and reads which dynamic loader would run it, which decides which build of
// the probe can be preloaded into it. This may run in the child of a vfork, so it allocates
// nothing.
#pragma once

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string_view>

#include "abi/missed_programs.h"

namespace lmprof::abi {

enum class Loader { kGlibc, kMusl, kBionic, kNone, kOtherProcessor, kUnknown };

inline bool is_program(const char* path) {
  struct stat status {};
  return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

inline const char* folders_of_programs() {
  const char* variable = std::getenv("PATH");
  return variable != nullptr ? variable : "/bin:/usr/bin";
}

// The size of the buffer that search_path needs. It is no larger than necessary, because callers
// put it on the stack, and a crash handler that starts a program has little stack.
inline std::size_t bytes_to_search_for(const char* name) {
  std::size_t longest = 0;
  for (const char* folder = folders_of_programs(); *folder != '\0';
       folder += *folder == ':' ? 1 : 0) {
    const std::size_t length = std::strcspn(folder, ":");
    longest = std::max(longest, length);
    folder += length;
  }
  return std::min<std::size_t>(longest + std::strlen(name) + 2, PATH_MAX);
}

// Where execvp would find the program. That is `name` itself if it is in no folder of PATH.
inline const char* search_path(const char* name, std::span<char> buffer) {
  if (std::strchr(name, '/') != nullptr) return name;
  const std::size_t name_bytes = std::strlen(name) + 1;
  for (const char* folder = folders_of_programs();; ++folder) {
    const std::size_t length = std::strcspn(folder, ":");
    if (length + 1 + name_bytes <= buffer.size()) {
      char* end = std::copy_n(folder, length, buffer.data());
      if (length > 0) *end++ = '/';
      std::copy_n(name, name_bytes, end);
      if (is_program(buffer.data())) return buffer.data();
    }
    folder += length;
    if (*folder == '\0') return name;
  }
}

namespace detail {

inline Loader loader_of_elf(int file, const Elf64_Ehdr& header) {
#if defined(__aarch64__)
  constexpr int kMachine = EM_AARCH64;
#else
  constexpr int kMachine = EM_X86_64;
#endif
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != kMachine)
    return Loader::kOtherProcessor;
  for (std::size_t index = 0; index < header.e_phnum; ++index) {
    Elf64_Phdr segment{};
    const auto place = static_cast<off_t>(header.e_phoff + index * sizeof(segment));
    if (pread(file, &segment, sizeof(segment), place) <= 0) return Loader::kUnknown;
    if (segment.p_type != PT_INTERP) continue;
    std::array<char, 512> path{};
    if (pread(file, path.data(), path.size() - 1, static_cast<off_t>(segment.p_offset)) <= 0)
      return Loader::kUnknown;
    const std::string_view name = file_name_of(path.data());
    if (name.starts_with("ld-musl")) return Loader::kMusl;
    return name.starts_with("linker") ? Loader::kBionic : Loader::kGlibc;
  }
  return Loader::kNone;
}

}  // namespace detail

// For a script, gives the loader of the interpreter that its "#!" line names.
inline Loader loader_of(const char* path) {
  constexpr int kMaxScripts = 5;  // the kernel's limit; it also reads only 256 bytes of each
  std::array<char, 256> start{};
  for (int scripts = 0; scripts <= kMaxScripts; ++scripts) {
    const int file = is_program(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) break;
    start = {};
    const bool is_read = read(file, start.data(), start.size() - 1) > 0;
    Elf64_Ehdr header;
    std::memcpy(&header, start.data(), sizeof(header));
    const bool is_elf = is_read && std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    const Loader loader = is_elf ? detail::loader_of_elf(file, header) : Loader::kUnknown;
    close(file);
    if (start[0] != '#' || start[1] != '!') return loader;
    char* interpreter = &start[2] + std::strspn(&start[2], " \t");
    interpreter[std::strcspn(interpreter, " \t\n")] = '\0';
    path = interpreter;
  }
  return Loader::kUnknown;
}

}  // namespace lmprof::abi
