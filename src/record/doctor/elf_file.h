// Reads from an ELF file on disk how a program or library is linked, for `lmprof doctor`. It never
// runs or loads the file.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace lmprof::record {

struct ElfFile {
  // Gives no value unless `path` is a 64-bit ELF file.
  static std::optional<ElfFile> read(const std::filesystem::path& path);

  int machine = 0;
  std::string interpreter;  // empty for a static program, and for most libraries
  std::vector<std::string> needed;
  std::string search_path;      // RUNPATH or RPATH
  std::set<std::string> slots;  // the symbols that it imports, whose calls the probe can hook
};

}  // namespace lmprof::record
