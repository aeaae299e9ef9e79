// The full symbol table of the program's own file. It has the functions of an engine that is linked
// in statically, which the loaded module doesn't export.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace lmprof::probe {

class ProgramSymbols {
 public:
  using Symbol = ElfW(Sym);

  // Maps the file. False, with nothing left mapped, unless its table has that symbol.
  bool open_if_it_has(std::string_view symbol);
  void close();

  std::span<const Symbol> all() const { return symbols_; }
  const char* name_of(const Symbol& symbol) const {
    return symbol.st_name < names_.size() ? &names_[symbol.st_name] : "";
  }
  std::span<const std::uint8_t> code_of(const Symbol& symbol) const {
    return {reinterpret_cast<const std::uint8_t*>(base_ + symbol.st_value), symbol.st_size};
  }
  static bool is_function(const Symbol& symbol) {
    return ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF;
  }

  // A function or variable of the program, or null.
  const Symbol* find(std::string_view name) const;
  // The function that begins at the address, or null. It takes a walk over all symbols.
  const Symbol* function_at(std::uintptr_t address) const;
  // Whether the file was built with link-time optimisation, as far as names like this one show.
  bool is_optimized_as_a_whole(std::string_view part_of_names) const;

  const ElfW(Phdr) * segments() const { return segments_; }

 private:
  bool read_tables();
  bool make_index();

  std::span<const char> file_;
  std::uintptr_t base_ = 0;
  const ElfW(Phdr) * segments_ = nullptr;
  std::span<const Symbol> symbols_;
  std::string_view names_;
  std::span<std::uint32_t> index_;  // a hash table of places in `symbols_`
};

}  // namespace lmprof::probe
