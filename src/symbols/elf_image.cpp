// Reads an ELF file's header tables, and finds or makes its build id.
#include "symbols/elf_image.h"

#include <sys/stat.h>

#include <array>
#include <cstring>
#include <span>

namespace lmprof::symbols {
namespace {

// Elf64_Ehdr.
struct FileHeader {
  std::array<char, 16> identification;
  std::uint16_t type, machine;
  std::uint32_t version;
  std::uint64_t entry, segments_offset, sections_offset;
  std::uint32_t flags;
  std::uint16_t header_bytes, segment_bytes, segment_count, section_bytes, section_count, names;
};

std::string hex_of(std::span<const std::byte> bytes) {
  std::string text;
  for (const std::byte byte : bytes) {
    for (const int shift : {4, 0}) text += "0123456789abcdef"[static_cast<int>(byte) >> shift & 15];
  }
  return text;
}

}  // namespace

std::optional<ElfImage> ElfImage::read(posix::Descriptor file) {
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  ElfImage image(std::move(file), static_cast<std::uint64_t>(status.st_size));
  const std::vector<FileHeader> headers = image.items<FileHeader>(0, 1);
  if (headers.empty() || std::memcmp(headers.data(), "\177ELF\2\1", 6) != 0) return std::nullopt;
  constexpr std::uint16_t kMaxEntries = 1024;
  const FileHeader& header = headers.front();
  image.segments_ =
      image.items<Segment>(header.segments_offset, std::min(header.segment_count, kMaxEntries));
  image.sections_ =
      image.items<Section>(header.sections_offset, std::min(header.section_count, kMaxEntries));
  return image;
}

std::size_t ElfImage::read_into(void* target, std::size_t bytes, std::uint64_t offset) const {
  return std::max<ssize_t>(0, pread(file_.get(), target, bytes, static_cast<off_t>(offset)));
}

std::string ElfImage::text(std::uint64_t offset) const {
  const std::vector<char> bytes = items<char>(offset, 4096);
  return {bytes.begin(), std::ranges::find(bytes, '\0')};
}

// A note is three words (the sizes of its owner's name and of its value, and its type), then those
// two, each padded to whole words.
std::string ElfImage::build_id_in_notes(std::uint64_t offset, std::uint64_t bytes) const {
  constexpr std::uint32_t kBuildId = 3;
  constexpr std::uint32_t kOwnerGnu = 0x554e47;
  const auto words = items<std::uint32_t>(offset, std::min<std::uint64_t>(bytes / 4, 1024));
  for (std::size_t note = 0; note + 3 < words.size();) {
    const std::size_t value = note + 3 + (std::size_t{words[note]} + 3) / 4;
    const std::size_t next = value + (std::size_t{words[note + 1]} + 3) / 4;
    if (next <= words.size() && words[note + 2] == kBuildId && words[note + 3] == kOwnerGnu)
      return hex_of(std::as_bytes(std::span(words).subspan(value)).first(words[note + 1]));
    note = next;
  }
  return {};
}

// FNV-1a, of pieces from all over each segment. Stripping rewrites the file's header, which may lie
// at the start of the first.
std::string ElfImage::hash_of_code() const {
  constexpr std::uint64_t kPieces = 64;
  constexpr std::uint64_t kPieceWords = 128;
  std::uint64_t hash = 0xcbf29ce484222325;
  const auto add = [&](std::uint64_t word) { hash = (hash ^ word) * 0x100000001b3; };
  for (const Segment& segment : segments_) {
    if (!segment.is_code()) continue;
    add(segment.file_bytes);
    const std::uint64_t step = segment.file_bytes / (kPieces + 1);
    for (std::uint64_t piece = 1; piece <= kPieces; ++piece) {
      const std::uint64_t offset = segment.offset + piece * step;
      if (offset < 4096) continue;
      for (const auto word : items<std::uint64_t>(offset, std::min(kPieceWords, step / 8)))
        add(word);
    }
  }
  return hex_of(std::as_bytes(std::span(&hash, 1)));
}

std::string ElfImage::build_id() const {
  // Sections first: in a file of debug information alone, the segments' offsets may be stale.
  for (const Section& section : sections_) {
    if (section.type != Section::kNote) continue;
    if (std::string id = build_id_in_notes(section.offset, section.bytes); !id.empty()) return id;
  }
  for (const Segment& segment : segments_) {
    if (segment.type != Segment::kNote) continue;
    if (std::string id = build_id_in_notes(segment.offset, segment.file_bytes); !id.empty())
      return id;
  }
  return hash_of_code();
}

}  // namespace lmprof::symbols
