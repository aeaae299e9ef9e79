// A 64-bit ELF file on disk: its segments, its sections, and an id that stripping leaves unchanged.
// The file may be damaged or overwritten meanwhile, so it is read and never mapped.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "posix/descriptor.h"

namespace lmprof::symbols {

// Elf64_Phdr and Elf64_Shdr. They are spelled out because macOS has no <elf.h>.
struct Segment {
  enum Type : std::uint32_t { kLoad = 1, kNote = 4, kUnwindIndex = 0x6474e550 };
  Type type;
  std::uint32_t flags;
  std::uint64_t offset, address, physical_address, file_bytes, memory_bytes, alignment;

  bool is_code() const { return type == kLoad && (flags & 1) != 0; }
};
struct Section {
  enum Type : std::uint32_t { kSymbols = 2, kNote = 7, kDynamicSymbols = 11 };
  std::uint32_t name;
  Type type;
  std::uint64_t flags, address, offset, bytes;
  std::uint32_t link, info;
  std::uint64_t alignment, entry_bytes;
};

class ElfImage {
 public:
  // No value unless `file` is open on a 64-bit, little-endian ELF file.
  static std::optional<ElfImage> read(posix::Descriptor file);

  int descriptor() const { return file_.get(); }
  const std::vector<Segment>& segments() const { return segments_; }
  const std::vector<Section>& sections() const { return sections_; }

  // Gives fewer items if the file ends first.
  template <class Item>
  std::vector<Item> items(std::uint64_t offset, std::uint64_t count) const {
    std::vector<Item> found(std::min(count, (bytes_ - std::min(offset, bytes_)) / sizeof(Item)));
    const std::size_t bytes = read_into(found.data(), found.size() * sizeof(Item), offset);
    while (found.size() > bytes / sizeof(Item)) found.pop_back();
    return found;
  }
  // The zero-terminated text at `offset`, or its first 4 KiB.
  std::string text(std::uint64_t offset) const;

  // The linker's build id, in hex. For a file that has none, a hash of its code.
  std::string build_id() const;

 private:
  ElfImage(posix::Descriptor file, std::uint64_t bytes) : file_(std::move(file)), bytes_(bytes) {}
  std::size_t read_into(void* target, std::size_t bytes, std::uint64_t offset) const;
  std::string build_id_in_notes(std::uint64_t offset, std::uint64_t bytes) const;
  std::string hash_of_code() const;

  posix::Descriptor file_;
  std::uint64_t bytes_;
  std::vector<Segment> segments_;
  std::vector<Section> sections_;
};

}  // namespace lmprof::symbols
