// The framing of an .lmtrace file: its header, and each chunk's header, checksum and compression.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace lmprof::trace {

static_assert(std::endian::native == std::endian::little, "headers are stored as they lie");

// Its message is one line for the user: the file, the cause, and what to do.
class TraceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline constexpr std::array<char, 8> kFileMagic = {'\x89', 'L', 'M', 'T', 'R', 'A', 'C', 'E'};
inline constexpr std::uint32_t kFormatVersion = 2;

struct FileHeader {
  std::array<char, 8> magic = kFileMagic;
  std::uint32_t version = kFormatVersion;
  std::uint32_t header_bytes = sizeof(FileHeader);
  // Events dropped because a write failed. Overwritten in place, which still works when the disk is
  // full.
  std::uint64_t unwritten_events = 0;
};
static_assert(sizeof(FileHeader) == 24);

// Follows the FileHeader, within its `header_bytes`, in a file that has replaced the one that a
// recording wrote before. It lets a reader of the earlier file go on in this one.
struct Replacement {
  // From this offset on, the file is as it was first written. There, a byte's offset is lower by
  // `dropped_bytes` than if the file had never been replaced.
  std::uint64_t unchanged_from = 0;
  std::uint64_t dropped_bytes = 0;
};

// Some bytes of a file.
struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

// A header, or one of its fields, as it is stored.
template <class Header>
std::string_view raw_bytes(const Header& header) {
  return {reinterpret_cast<const char*>(&header), sizeof(header)};
}

// Whether the file starts like a trace of any version.
bool looks_like_trace(const std::filesystem::path& path);
// Where writing to `path` leads, even through a symbolic link to a file that does not exist yet.
std::filesystem::path resolve_symlinks(std::filesystem::path path);

inline constexpr std::array<char, 4> kChunkMagic = {'\x89', 'L', 'M', 'C'};

enum class ChunkKind : std::uint16_t {
  kRecords = 1,
  // Readers skip it. It has the records that are to stay when the chunks before it are dropped.
  kOutline = 2,
};
enum class Codec : std::uint16_t {
  kNone,
  kZstd,
  kZstdOfDifferences,  // see differences.h
};

struct ChunkHeader {
  std::array<char, 4> magic = kChunkMagic;
  ChunkKind kind = ChunkKind::kRecords;
  Codec codec = Codec::kNone;
  std::uint32_t stored_bytes = 0;
  std::uint32_t plain_bytes = 0;
  std::uint32_t payload_checksum = 0;
  std::uint32_t header_checksum = 0;  // of the fields above

  bool is_valid() const;
  // The header of the same payload as another kind of chunk.
  ChunkHeader as(ChunkKind other) const;
};
static_assert(sizeof(ChunkHeader) == 24);

// zlib's CRC-32, written out so that the recorder can be built for a device without zlib.
std::uint32_t crc32(std::string_view bytes);

// Returns the chunk's header and payload, as they go into the file. A payload that would shrink by
// more than a factor of kMaxExpansion is stored uncompressed, since a reader would refuse it.
std::string pack_chunk(std::string_view plain, Codec codec, ChunkKind kind = ChunkKind::kRecords);

// No value if the payload is damaged or its codec is unknown.
std::optional<std::string> unpack_chunk(const ChunkHeader& header, std::string stored);

}  // namespace lmprof::trace
