// Reads /proc/PID/mem, and looks symbols up in a loaded module's GNU hash table.
#include "record/attach/process_memory.h"

#include <algorithm>
#include <cstring>

#include "record/common/process_tree.h"

namespace lmprof::record {
namespace {

#if defined(__aarch64__)
constexpr int kOwnMachine = EM_AARCH64;
#else
constexpr int kOwnMachine = EM_X86_64;
#endif
// The memory may hold anything, so every walk through it has a limit.
constexpr int kLongestWalk = 256;

}  // namespace

ProcessMemory::ProcessMemory(pid_t pid)
    : pid_(pid),
      file_(open((folder_of_process(pid) / "mem").c_str(), O_RDWR | O_CLOEXEC)),
      mappings_(mappings_of(pid)) {}

const ProcessMapping* ProcessMemory::mapping_at(std::uint64_t address) const {
  const auto found = std::ranges::upper_bound(mappings_, address, {}, &ProcessMapping::end);
  return found != mappings_.end() && found->holds(address) ? &*found : nullptr;
}

const ProcessMapping* ProcessMemory::code_of(std::string_view start_of_file_name) const {
  const auto found = std::ranges::find_if(mappings_, [&](const ProcessMapping& mapping) {
    return mapping.is_code && mapping.file_name().starts_with(start_of_file_name);
  });
  return found != mappings_.end() ? &*found : nullptr;
}

std::string ProcessMemory::text(std::uint64_t address) const {
  const auto letters = read<std::array<char, 512>>(address);
  return {letters.data(), strnlen(letters.data(), letters.size() - 1)};
}

bool ProcessMemory::write(std::uint64_t address, std::span<const std::byte> bytes) const {
  return pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) ==
         std::ssize(bytes);
}

std::optional<RemoteModule> RemoteModule::around(const ProcessMemory& memory,
                                                 const ProcessMapping* mapping) {
  if (mapping == nullptr || mapping->inode == 0) return std::nullopt;
  // In a small library, several segments start in the file's first page. And the gaps between the
  // segments may be mappings of any part of the file.
  const ProcessMapping* first = mapping;
  for (const ProcessMapping* part = mapping; part != memory.mappings().data();) {
    --part;
    if (part->inode == mapping->inode) {
      if (part->offset == 0) first = part;
    } else if (part->inode != 0 || first->offset == 0) {
      break;
    }
  }
  const auto header = memory.read<Elf64_Ehdr>(first->begin);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_machine != kOwnMachine ||
      header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phnum > kLongestWalk) {
    return std::nullopt;
  }
  RemoteModule module;
  module.memory_ = &memory;
  std::uint64_t dynamic = 0;
  for (std::size_t index = 0; index < header.e_phnum; ++index) {
    const auto segment =
        memory.read<Elf64_Phdr>(first->begin + header.e_phoff + index * sizeof(Elf64_Phdr));
    if (segment.p_type == PT_DYNAMIC) dynamic = segment.p_vaddr;
    if (segment.p_type == PT_LOAD) module.segments_.push_back(segment);
  }
  if (module.segments_.empty()) return std::nullopt;
  module.bias_ = first->begin - (module.segments_[0].p_vaddr - module.segments_[0].p_offset);
  for (int index = 0; dynamic != 0 && index < kLongestWalk; ++index) {
    const auto entry = memory.read<Elf64_Dyn>(module.bias_ + dynamic + index * sizeof(Elf64_Dyn));
    if (entry.d_tag == DT_NULL) break;
    // glibc adds the bias to these entries in place; musl and Bionic don't.
    const std::uint64_t value = entry.d_un.d_ptr;
    const std::uint64_t address = value < module.bias_ ? module.bias_ + value : value;
    if (entry.d_tag == DT_SYMTAB) module.symbols_ = address;
    if (entry.d_tag == DT_STRTAB) module.names_ = address;
    if (entry.d_tag == DT_GNU_HASH) module.hash_table_ = address;
  }
  return module;
}

std::uint64_t RemoteModule::find(std::string_view symbol) const {
  const auto [bucket_count, first_hashed, bloom_words] =
      memory_->read<std::array<std::uint32_t, 3>>(hash_table_);
  if (bucket_count == 0) return 0;
  std::uint32_t hash = 5381;
  for (const unsigned char letter : symbol) hash = hash * 33 + letter;
  const std::uint64_t buckets = hash_table_ + 16 + std::uint64_t{bloom_words} * 8;
  const std::uint64_t chains = buckets + std::uint64_t{bucket_count} * 4;
  const std::uint64_t first =
      memory_->read<std::uint32_t>(buckets + std::uint64_t{hash % bucket_count} * 4);
  for (std::uint64_t index = first; first >= first_hashed && index < first + kLongestWalk;
       ++index) {
    const auto entry = memory_->read<Elf64_Sym>(symbols_ + index * sizeof(Elf64_Sym));
    if (entry.st_shndx != SHN_UNDEF && memory_->text(names_ + entry.st_name) == symbol)
      return bias_ + entry.st_value;
    if ((memory_->read<std::uint32_t>(chains + (index - first_hashed) * 4) & 1) != 0) break;
  }
  return 0;
}

std::uint64_t RemoteModule::room_after_code(std::size_t bytes) const {
  for (const Elf64_Phdr& code : segments_) {
    const std::uint64_t begin = (code.p_vaddr + code.p_memsz + 15) / 16 * 16;
    const ProcessMapping* last = memory_->mapping_at(bias_ + code.p_vaddr + code.p_memsz - 1);
    const bool is_taken = std::ranges::any_of(segments_, [&](const Elf64_Phdr& other) {
      return other.p_vaddr < begin + bytes && begin < other.p_vaddr + other.p_memsz;
    });
    if ((code.p_flags & PF_X) != 0 && !is_taken && last != nullptr && last->is_code &&
        last->holds(bias_ + begin + bytes - 1)) {
      return bias_ + begin;
    }
  }
  return 0;
}

}  // namespace lmprof::record
