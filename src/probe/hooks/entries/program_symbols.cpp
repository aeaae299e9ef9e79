// Maps /proc/self/exe, which can't change while the program runs, and indexes its .symtab.
#include "probe/hooks/entries/program_symbols.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "probe/runtime/hash.h"
#include "probe/runtime/own_memory.h"

namespace lmprof::probe {
namespace {

// Empty if they don't all lie in the file.
template <class Item>
std::span<const Item> items_at(std::span<const char> file, std::size_t offset, std::size_t count) {
  if (offset > file.size() || count > (file.size() - offset) / sizeof(Item) ||
      offset % alignof(Item) != 0) {
    return {};
  }
  return {reinterpret_cast<const Item*>(file.data() + offset), count};
}

bool is_definition(const ProgramSymbols::Symbol& symbol) {
  return ProgramSymbols::is_function(symbol) ||
         (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF);
}

}  // namespace

bool ProgramSymbols::open_if_it_has(std::string_view symbol) {
  const int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  struct stat status {};
  const auto bytes = static_cast<std::size_t>(fstat(file, &status) == 0 ? status.st_size : 0);
  void* memory = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, file, 0);
  ::close(file);
  if (memory == MAP_FAILED) return false;
  file_ = {static_cast<const char*>(memory), bytes};
  // Every program gets here, so the names are searched before any is indexed.
  if (read_tables() &&
      memmem(names_.data(), names_.size(), symbol.data(), symbol.size()) != nullptr &&
      make_index() && find(symbol) != nullptr) {
    adopt_own_memory(memory, bytes);
    return true;
  }
  close();
  return false;
}

void ProgramSymbols::close() {
  if (!index_.empty()) unmap_own_memory(index_.data(), index_.size_bytes());
  unmap_own_memory(const_cast<char*>(file_.data()), file_.size());
  *this = {};
}

bool ProgramSymbols::read_tables() {
  const auto header = items_at<ElfW(Ehdr)>(file_, 0, 1);
  if (header.empty()) return false;
  const auto sections = items_at<ElfW(Shdr)>(file_, header[0].e_shoff, header[0].e_shnum);
  const auto table = std::ranges::find(sections, SHT_SYMTAB, &ElfW(Shdr)::sh_type);
  if (table == sections.end() || table->sh_link >= sections.size()) return false;
  const ElfW(Shdr)& strings = sections[table->sh_link];
  const auto names = items_at<char>(file_, strings.sh_offset, strings.sh_size);
  if (names.empty() || names.back() != '\0') return false;
  names_ = {names.data(), names.size()};
  symbols_ = items_at<Symbol>(file_, table->sh_offset, table->sh_size / sizeof(Symbol));

  // The file is the loader's if that was run by name, so it must match a module.
  struct Search {
    ProgramSymbols* self;
    std::span<const ElfW(Phdr)> in_file;
  } search{this, items_at<ElfW(Phdr)>(file_, header[0].e_phoff, header[0].e_phnum)};
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t, void* data) {
        const auto& [self, in_file] = *static_cast<Search*>(data);
        if (module->dlpi_phnum != in_file.size() ||
            std::memcmp(module->dlpi_phdr, in_file.data(), in_file.size_bytes()) != 0) {
          return 0;
        }
        self->base_ = module->dlpi_addr;
        self->segments_ = module->dlpi_phdr;
        return 1;
      },
      &search);
  return segments_ != nullptr && !symbols_.empty();
}

// Global symbols come last in the table, and so take the place of local ones of the same name.
bool ProgramSymbols::make_index() {
  const std::size_t size = std::bit_ceil(2 * symbols_.size());
  void* memory = map_own_memory(size * sizeof(std::uint32_t));
  if (memory == nullptr) return false;
  index_ = {static_cast<std::uint32_t*>(memory), size};
  for (std::uint32_t place = 1; place < symbols_.size(); ++place) {
    if (!is_definition(symbols_[place])) continue;
    const std::string_view name = name_of(symbols_[place]);
    std::size_t entry = hash_text(name) % size;
    while (index_[entry] != 0 && name != name_of(symbols_[index_[entry]]))
      entry = (entry + 1) % size;
    index_[entry] = place;
  }
  return true;
}

const ProgramSymbols::Symbol* ProgramSymbols::find(std::string_view name) const {
  for (std::size_t entry = hash_text(name); !index_.empty(); ++entry) {
    const std::uint32_t place = index_[entry % index_.size()];
    if (place == 0) break;
    if (name == name_of(symbols_[place])) return &symbols_[place];
  }
  return nullptr;
}

const ProgramSymbols::Symbol* ProgramSymbols::function_at(std::uintptr_t address) const {
  const auto found = std::ranges::find_if(symbols_, [&](const Symbol& symbol) {
    return base_ + symbol.st_value == address && is_function(symbol);
  });
  return found != symbols_.end() ? &*found : nullptr;
}

// GCC and Clang give the merged code a made-up file name, or none, as the GNU linker does to its
// own symbols. ThinLTO keeps the files, and gives a suffix to each private symbol that another now
// uses.
bool ProgramSymbols::is_optimized_as_a_whole(std::string_view part_of_names) const {
  int nameless_files = 0;
  return std::ranges::any_of(symbols_, [&](const Symbol& symbol) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FILE) {
      const std::string_view file = name_of(symbol);
      return file == "<artificial>" || file == "ld-temp.o" ||
             (file.empty() && ++nameless_files > 1);
    }
    const char* name = name_of(symbol);
    return (std::strstr(name, ".llvm.") != nullptr || std::strstr(name, ".lto_priv.") != nullptr) &&
           std::string_view(name).find(part_of_names) != std::string_view::npos;
  });
}

}  // namespace lmprof::probe
