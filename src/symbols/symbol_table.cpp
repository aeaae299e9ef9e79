// Reads .symtab or .dynsym into a sorted list of functions.
#include "symbols/symbol_table.h"

#include <limits>

#include "symbols/function_name.h"

namespace lmprof::symbols {
namespace {

// Elf64_Sym.
struct Symbol {
  std::uint32_t name;
  std::uint8_t info, visibility;
  std::uint16_t section;
  std::uint64_t address, bytes;

  bool is_variable() const { return (info & 15) == 1 && section != 0; }
  bool is_function() const { return (info & 15) == 2 && section != 0; }
};

// Null if the file has no such table, or none with names.
const Section* find_table(const ElfImage& image, Section::Type type) {
  const std::vector<Section>& sections = image.sections();
  const auto found = std::ranges::find(sections, type, &Section::type);
  return found != sections.end() && found->link < sections.size() ? &*found : nullptr;
}

}  // namespace

SymbolTable::SymbolTable(const ElfImage& image) : image_(&image) {
  const Section* table = find_table(image, Section::kSymbols);
  is_stripped_ = table == nullptr;
  if (is_stripped_) table = find_table(image, Section::kDynamicSymbols);
  if (table == nullptr) return;
  names_offset_ = image.sections()[table->link].offset;
  constexpr std::uint64_t kAtOnce = 4096;
  for (std::uint64_t done = 0, count = table->bytes / sizeof(Symbol); done < count;
       done += kAtOnce) {
    const std::vector<Symbol> symbols =
        image.items<Symbol>(table->offset + done * sizeof(Symbol), std::min(kAtOnce, count - done));
    if (symbols.empty()) break;
    for (const Symbol& symbol : symbols) {
      // A function in assembly may state no size. It is then found by its first address only.
      const auto bytes =
          std::clamp<std::uint64_t>(symbol.bytes, 1, std::numeric_limits<std::uint32_t>::max());
      if (symbol.is_function())
        functions_.push_back({symbol.address, static_cast<std::uint32_t>(bytes), symbol.name});
    }
  }
  std::ranges::sort(functions_, {}, &Entry::address);
}

std::string SymbolTable::function_at(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(functions_, address, {}, &Entry::address);
  // Among aliases, such as malloc and __libc_malloc, the shortest is the one that people know.
  constexpr std::ptrdiff_t kMaxAliases = 16;
  std::string best;
  for (auto alias = after; alias != functions_.begin() && after - alias < kMaxAliases;) {
    if ((--alias)->address != after[-1].address) break;
    if (address - alias->address >= alias->bytes) continue;
    std::string name = function_name(image_->text(names_offset_ + alias->name));
    if (best.empty() || std::pair(name.size(), name) < std::pair(best.size(), best))
      best = std::move(name);
  }
  return best;
}

std::optional<std::uint64_t> exported_variable(const ElfImage& image, std::string_view name) {
  const Section* table = find_table(image, Section::kDynamicSymbols);
  if (table == nullptr) return std::nullopt;
  const Section& names_section = image.sections()[table->link];
  std::vector<char> names = image.items<char>(names_section.offset, names_section.bytes);
  names.push_back('\0');
  for (const Symbol& symbol : image.items<Symbol>(table->offset, table->bytes / sizeof(Symbol))) {
    if (symbol.is_variable() && symbol.name < names.size() && &names[symbol.name] == name)
      return symbol.address;
  }
  return std::nullopt;
}

}  // namespace lmprof::symbols
