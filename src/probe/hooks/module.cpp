// Parses a loaded module's dynamic section, to look up its exports and rewrite its import slots.
#include "probe/hooks/module.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "probe/runtime/mappings.h"

namespace lmprof::probe {
namespace {

#if defined(__x86_64__)
constexpr auto kDataSlot = R_X86_64_GLOB_DAT;
constexpr auto kCallSlot = R_X86_64_JUMP_SLOT;
#elif defined(__aarch64__)
constexpr auto kDataSlot = R_AARCH64_GLOB_DAT;
constexpr auto kCallSlot = R_AARCH64_JUMP_SLOT;
#else
#error "The probe runs on x86-64 and AArch64."
#endif

constexpr ElfW(Half) kHiddenVersion = 0x8000;

template <class Entry>
const Entry* linked(const void* from, ElfW(Word) offset) {
  return offset != 0 ? reinterpret_cast<const Entry*>(static_cast<const char*>(from) + offset)
                     : nullptr;
}

}  // namespace

Module::Module(const dl_phdr_info& info)
    : path_(info.dlpi_name), base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {
  for (const auto& segment : segments_) {
    if (segment.p_type == PT_DYNAMIC) {
      read_dynamic(reinterpret_cast<const ElfW(Dyn)*>(base_ + segment.p_vaddr));
    }
  }
}

void Module::read_dynamic(const ElfW(Dyn) * entry) {
  const ElfW(Rela)* data = nullptr;
  const ElfW(Rela)* calls = nullptr;
  const char* packed = nullptr;
  std::size_t packed_bytes = 0;
  std::size_t data_count = 0;
  std::size_t call_count = 0;
  std::size_t relative_count = 0;
  for (; entry->d_tag != DT_NULL; ++entry) {
    // glibc adds the base to these entries in place; musl, Bionic and the vDSO don't.
    const std::uintptr_t value = entry->d_un.d_ptr;
    const auto* pointer = reinterpret_cast<const void*>(value < base_ ? base_ + value : value);
    switch (entry->d_tag) {
      case DT_SYMTAB:
        symbols_ = static_cast<const ElfW(Sym)*>(pointer);
        break;
      case DT_STRTAB:
        strings_ = static_cast<const char*>(pointer);
        break;
      case DT_VERSYM:
        versions_ = static_cast<const ElfW(Half)*>(pointer);
        break;
      case DT_VERNEED:
        needed_versions_ = static_cast<const ElfW(Verneed)*>(pointer);
        break;
      case DT_GNU_HASH:
        gnu_hash_ = static_cast<const std::uint32_t*>(pointer);
        break;
      case DT_HASH:
        sysv_hash_ = static_cast<const std::uint32_t*>(pointer);
        break;
      case DT_RELA:
        data = static_cast<const ElfW(Rela)*>(pointer);
        break;
      case DT_JMPREL:
        calls = static_cast<const ElfW(Rela)*>(pointer);
        break;
      case DT_RELASZ:
        data_count = value / sizeof(ElfW(Rela));
        break;
      case DT_PLTRELSZ:
        call_count = value / sizeof(ElfW(Rela));
        break;
      case kPackedRelocationsTag:
        packed = static_cast<const char*>(pointer);
        break;
      case kPackedRelocationsSizeTag:
        packed_bytes = value;
        break;
      case DT_FILTER:
      case DT_AUXILIARY:
        is_filter_ = true;
        break;
      case DT_RELACOUNT:
        relative_count = value;
        break;
      default:
        break;
    }
  }
  if (symbols_ == nullptr || strings_ == nullptr) {
    gnu_hash_ = sysv_hash_ = nullptr;
    return;
  }
  // Relative relocations come first, name no symbol, and are most of a large library's.
  if (data != nullptr && relative_count <= data_count) {
    data_relocations_ = {data + relative_count, data_count - relative_count};
  }
  if (packed != nullptr) packed_relocations_ = {packed, packed_bytes};
  if (calls != nullptr) call_relocations_ = {calls, call_count};
}

bool Module::is_slot(const ElfW(Rela) & relocation) {
  const auto type = ELF64_R_TYPE(relocation.r_info);
  return (type == kDataSlot || type == kCallSlot) && relocation.r_addend == 0;
}

bool Module::is_system_library() const {
  const std::string_view file = path();
  return file.starts_with("/system/lib64/") || file.starts_with("/apex/") ||
         file.starts_with("/vendor/") || file.find("/libvulkan.so") != std::string_view::npos;
}

bool Module::contains(const void* address) const {
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - base_;
  for (const auto& segment : segments_) {
    if (segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz) return true;
  }
  return is_static_program() &&
         static_program.trampolines.overlaps({base_ + offset, base_ + offset + 1});
}

AddressRange Module::pages() const {
  const std::uintptr_t page_size = getauxval(AT_PAGESZ);
  AddressRange range{UINTPTR_MAX, 0};
  for (const auto& segment : segments_) {
    if (segment.p_type != PT_LOAD) continue;
    range.begin = std::min<std::uintptr_t>(range.begin, base_ + segment.p_vaddr);
    range.end = std::max<std::uintptr_t>(range.end, base_ + segment.p_vaddr + segment.p_memsz);
  }
  return {range.begin & ~(page_size - 1), (range.end + page_size - 1) & ~(page_size - 1)};
}

const ElfW(Sym) * Module::entry_if_named(std::uint32_t index, const char* symbol) const {
  const ElfW(Sym)& entry = symbols_[index];
  const auto type = ELF64_ST_TYPE(entry.st_info);
  // A hidden version is one kept only for old programs, such as glibc's earlier posix_spawn.
  const bool is_superseded = versions_ != nullptr && (versions_[index] & kHiddenVersion) != 0;
  if (entry.st_shndx == SHN_UNDEF || is_superseded || (type != STT_FUNC && type != STT_OBJECT) ||
      std::strcmp(strings_ + entry.st_name, symbol) != 0) {
    return nullptr;
  }
  return &entry;
}

const ElfW(Sym) * Module::find_in_gnu_hash(const char* symbol) const {
  const std::uint32_t bucket_count = gnu_hash_[0];
  const std::uint32_t first_hashed = gnu_hash_[1];
  const std::uint32_t bloom_words = gnu_hash_[2];
  if (bucket_count == 0) return nullptr;
  const std::uint32_t* buckets = gnu_hash_ + 4 + bloom_words * (sizeof(ElfW(Addr)) / 4);
  const std::uint32_t* chains = buckets + bucket_count;

  std::uint32_t hash = 5381;
  for (const char* next = symbol; *next != '\0'; ++next) {
    hash = hash * 33 + static_cast<unsigned char>(*next);
  }
  std::uint32_t index = buckets[hash % bucket_count];
  if (index == 0 || index < first_hashed) return nullptr;
  for (;; ++index) {
    const std::uint32_t link = chains[index - first_hashed];
    if ((link | 1) == (hash | 1)) {
      if (const auto* entry = entry_if_named(index, symbol)) return entry;
    }
    if ((link & 1) != 0) return nullptr;
  }
}

// Modules without a GNU hash table are rare enough that a walk over all symbols will do.
const ElfW(Sym) * Module::find_in_sysv_hash(const char* symbol) const {
  const std::uint32_t symbol_count = sysv_hash_[1];
  for (std::uint32_t index = 0; index < symbol_count; ++index) {
    if (const auto* entry = entry_if_named(index, symbol)) return entry;
  }
  return nullptr;
}

const ElfW(Sym) * Module::exported_entry(const char* symbol) const {
  if (gnu_hash_ != nullptr) return find_in_gnu_hash(symbol);
  return sysv_hash_ != nullptr ? find_in_sysv_hash(symbol) : nullptr;
}

void* Module::find_export(const char* symbol) const {
  const auto* entry = exported_entry(symbol);
  return entry != nullptr ? reinterpret_cast<void*>(base_ + entry->st_value) : nullptr;
}

std::span<const std::uint8_t> Module::find_bytes(const char* symbol) const {
  if (const auto* entry = exported_entry(symbol))
    return {reinterpret_cast<const std::uint8_t*>(base_ + entry->st_value), entry->st_size};
  return is_static_program() ? static_program.find(symbol) : std::span<const std::uint8_t>();
}

std::string_view Module::version_asked_by(void* const* call_slot) const {
  const auto relocation =
      std::ranges::find(call_relocations_, reinterpret_cast<std::uintptr_t>(call_slot) - base_,
                        &ElfW(Rela)::r_offset);
  if (relocation == call_relocations_.end() || versions_ == nullptr) return {};
  const int number = versions_[ELF64_R_SYM(relocation->r_info)] & ~kHiddenVersion;
  for (const auto* file = needed_versions_; file != nullptr;
       file = linked<ElfW(Verneed)>(file, file->vn_next)) {
    for (const auto* version = linked<ElfW(Vernaux)>(file, file->vn_aux); version != nullptr;
         version = linked<ElfW(Vernaux)>(version, version->vna_next)) {
      if (version->vna_other == number) return strings_ + version->vna_name;
    }
  }
  return {};
}

bool Module::has_constant(std::string_view text) const {
  return std::ranges::any_of(segments_, [&](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & (PF_R | PF_W)) == PF_R &&
           memmem(reinterpret_cast<const void*>(base_ + segment.p_vaddr), segment.p_filesz,
                  text.data(), text.size()) != nullptr;
  });
}

// The protection of a page that holds slots. 0 if it can't be known.
int Module::protection_at(std::uintptr_t page) const {
  const std::uintptr_t page_size = getauxval(AT_PAGESZ);
  const auto page_of = [&](std::uintptr_t address) { return address & ~(page_size - 1); };
  int protection = PROT_READ | PROT_WRITE;
  for (const auto& segment : segments_) {
    // Android loads a library for 4 KiB pages on a device with larger ones. Code, slots and data
    // then share pages, in ways that differ between releases, so the kernel is asked.
    if (segment.p_type == PT_LOAD && segment.p_align < page_size) {
      protection = 0;
      for_each_mapping([&](const MappedRange& mapping) {
        if (mapping.range.overlaps({page, page + 1})) protection = mapping.protection;
      });
      break;
    }
    if (segment.p_type != PT_GNU_RELRO) continue;
    const std::uintptr_t start = base_ + segment.p_vaddr;
    // glibc and musl leave a partly covered last page writable. Bionic protects it.
#if defined(__BIONIC__)
    const std::uintptr_t end = page_of(start + segment.p_memsz + page_size - 1);
#else
    const std::uintptr_t end = page_of(start + segment.p_memsz);
#endif
    if (page >= page_of(start) && page < end) protection = PROT_READ;
  }
  return protection;
}

bool Module::write_slot(void** slot, void* value) const {
  const std::uintptr_t page_size = getauxval(AT_PAGESZ);
  const std::uintptr_t page = reinterpret_cast<std::uintptr_t>(slot) & ~(page_size - 1);
  const int protection = protection_at(page);
  if (protection == 0) return false;
  const bool is_protected = (protection & PROT_WRITE) == 0;
  auto* page_address = reinterpret_cast<void*>(page);
  // The page stays executable meanwhile, if it was, since another thread may be running in it.
  if (is_protected && mprotect(page_address, page_size, protection | PROT_WRITE) != 0) return false;
  __atomic_store_n(slot, value, __ATOMIC_RELEASE);
  if (is_protected) mprotect(page_address, page_size, protection);
  return true;
}

Module module_containing(const void* address) {
  Module found;
  for_each_module([&](const Module& module) {
    if (!module.contains(address)) return false;
    found = module;
    return true;
  });
  return found;
}

void* find_anywhere(const char* symbol) {
  void* address = nullptr;
  for_each_module([&](const Module& module) {
    address = module.find(symbol);
    return address != nullptr;
  });
  return address;
}

}  // namespace lmprof::probe
