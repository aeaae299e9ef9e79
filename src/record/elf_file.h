// What a program or library file says about how it is linked. Nothing is run to find out.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace lmprof::record {

struct ElfFile {
  // Nothing unless it is a 64-bit ELF file.
  static std::optional<ElfFile> read(const std::filesystem::path& path);

  int machine = 0;
  std::string interpreter;  // empty for a static program, and for most libraries
  std::vector<std::string> needed;
  std::string search_path;      // RUNPATH or RPATH
  std::set<std::string> slots;  // the symbols that it reaches by name, and so can be hooked
};

}  // namespace lmprof::record
