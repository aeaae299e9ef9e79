// Packs and unpacks the chunks of an .lmtrace file, with CRC-32 and, if it is built in, zstd.
#include "trace/chunk.h"

#if defined(LMPROF_HAS_ZSTD)
#include <zstd.h>
#endif

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <fstream>
#include <memory>
#include <utility>

#include "trace/differences.h"
#include "trace/limits.h"

namespace lmprof::trace {
namespace {

// Slicing-by-8: table n gives what a byte adds to the CRC when n more bytes follow it.
constexpr auto kCrcTables = [] {
  std::array<std::array<std::uint32_t, 256>, 8> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ ((crc & 1) != 0 ? 0xedb88320 : 0);
      table[byte] = crc;
    }
  }
  return tables;
}();

std::uint32_t checksum_of(const ChunkHeader& header) {
  return crc32({reinterpret_cast<const char*>(&header), offsetof(ChunkHeader, header_checksum)});
}

#if defined(LMPROF_HAS_ZSTD)
constexpr bool kCanCompress = true;

std::optional<std::string> compress(std::string_view plain) {
  // Timings are mostly noise, so higher levels gain little for the time they take from the engine.
  constexpr int kLevel = 1;
  // Not zeroed, so that the pages which zstd doesn't reach take no memory.
  const std::size_t room = ZSTD_compressBound(plain.size());
  const std::unique_ptr<char[]> packed(new char[room]);
  const std::size_t size = ZSTD_compress(packed.get(), room, plain.data(), plain.size(), kLevel);
  if (ZSTD_isError(size) != 0 || size >= plain.size() || size * kMaxExpansion < plain.size())
    return std::nullopt;
  return std::string(packed.get(), size);
}

std::optional<std::string> expand(std::string_view packed, std::size_t size) {
  std::string plain(size, '\0');
  if (ZSTD_decompress(plain.data(), size, packed.data(), packed.size()) != size)
    return std::nullopt;
  return plain;
}
#else
constexpr bool kCanCompress = false;
std::optional<std::string> compress(std::string_view) { return std::nullopt; }
std::optional<std::string> expand(std::string_view, std::size_t) { return std::nullopt; }
#endif

}  // namespace

bool looks_like_trace(const std::filesystem::path& path) {
  std::array<char, kFileMagic.size()> magic{};
  std::ifstream(path, std::ios::binary).read(magic.data(), magic.size());
  return magic == kFileMagic;
}

std::filesystem::path resolve_symlinks(std::filesystem::path path) {
  constexpr int kMaxLinks = 40;  // as in Linux
  std::error_code error;
  for (int links = 0; links < kMaxLinks; ++links) {
    const std::filesystem::path target = std::filesystem::read_symlink(path, error);
    if (error) break;
    path = path.parent_path() / target;
  }
  return path;
}

std::uint32_t crc32(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (; bytes.size() >= sizeof(std::uint64_t); bytes.remove_prefix(sizeof(std::uint64_t))) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data(), sizeof(word));
    word ^= std::exchange(crc, 0);
#pragma GCC unroll 8
    for (std::size_t place = 0; place < 8; ++place)
      crc ^= kCrcTables[7 - place][word >> 8 * place & 0xff];
  }
  for (const char byte : bytes) {
    crc = kCrcTables[0][(crc ^ static_cast<std::uint8_t>(byte)) & 0xff] ^ crc >> 8;
  }
  return ~crc;
}

bool ChunkHeader::is_valid() const {
  return magic == kChunkMagic && header_checksum == checksum_of(*this);
}

ChunkHeader ChunkHeader::as(ChunkKind other) const {
  ChunkHeader header = *this;
  header.kind = other;
  header.header_checksum = checksum_of(header);
  return header;
}

std::string pack_chunk(std::string_view plain, Codec codec, ChunkKind kind) {
  const std::optional<std::string> differences = kCanCompress && codec == Codec::kZstdOfDifferences
                                                     ? take_differences(plain, kMaxChunkBytes)
                                                     : std::nullopt;
  std::optional<std::string> packed = differences ? compress(*differences) : std::nullopt;
  const bool has_differences = packed && plain.size() <= packed->size() * kMaxExpansion;
  if (!has_differences) packed = codec != Codec::kNone ? compress(plain) : std::nullopt;
  const std::string_view stored = packed ? *packed : plain;
  ChunkHeader header{.kind = kind,
                     .codec = has_differences ? Codec::kZstdOfDifferences
                              : packed        ? Codec::kZstd
                                              : Codec::kNone,
                     .stored_bytes = static_cast<std::uint32_t>(stored.size()),
                     .plain_bytes = static_cast<std::uint32_t>(has_differences ? differences->size()
                                                                               : plain.size()),
                     .payload_checksum = crc32(stored)};
  header.header_checksum = checksum_of(header);
  std::string chunk(raw_bytes(header));
  chunk += stored;
  return chunk;
}

std::optional<std::string> unpack_chunk(const ChunkHeader& header, std::string stored) {
  if (crc32(stored) != header.payload_checksum) return std::nullopt;
  if (header.codec == Codec::kNone) return stored;
  if (header.codec == Codec::kZstd) return expand(stored, header.plain_bytes);
  if (header.codec != Codec::kZstdOfDifferences) return std::nullopt;
  const std::optional<std::string> differences = expand(stored, header.plain_bytes);
  if (!differences) return std::nullopt;
  return undo_differences(*differences, std::min(kMaxChunkBytes, stored.size() * kMaxExpansion));
}

}  // namespace lmprof::trace
