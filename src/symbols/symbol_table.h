// Finds the function at an address, in an ELF file's symbols. Addresses are the file's own, as the
// linker gave them.
#pragma once

#include "symbols/elf_image.h"

namespace lmprof::symbols {

class SymbolTable {
 public:
  // Takes the full table, or in a stripped file that of the exported symbols. `image` must outlive
  // this object.
  explicit SymbolTable(const ElfImage& image);

  bool is_stripped() const { return is_stripped_; }
  // The name as function_name writes it. Empty if no symbol covers the address.
  std::string function_at(std::uint64_t address) const;

 private:
  // The names stay in the file, since PyTorch's alone take tens of megabytes.
  struct Entry {
    std::uint64_t address;
    std::uint32_t bytes;
    std::uint32_t name;
  };

  const ElfImage* image_;
  bool is_stripped_ = true;
  std::uint64_t names_offset_ = 0;
  std::vector<Entry> functions_;  // by address
};

// The address of a variable that the file exports.
std::optional<std::uint64_t> exported_variable(const ElfImage& image, std::string_view name);

}  // namespace lmprof::symbols
