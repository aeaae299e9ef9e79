// Changes one record of a trace and packs it again, since a change to the file's bytes alone would
// hardly ever get past the checksums and zstd.
#include <cstring>
#include <random>
#include <vector>

#include "trace/chunk.h"
#include "trace/codec.h"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed);
// NOLINTEND(readability-identifier-naming)

namespace {

using namespace lmprof::trace;
using Random = std::mt19937_64;

struct Record {
  std::uint64_t number;
  std::string fields;
};
using Chunk = std::vector<Record>;

// The leading chunks that are whole and hold records.
std::vector<Chunk> chunks_in(std::string_view file) {
  std::vector<Chunk> chunks;
  file.remove_prefix(std::min(file.size(), sizeof(FileHeader)));
  for (ChunkHeader header; file.size() >= sizeof(header);) {
    std::memcpy(&header, file.data(), sizeof(header));
    file.remove_prefix(sizeof(header));
    if (!header.is_valid() || header.plain_bytes > kMaxChunkBytes) break;
    const std::string_view stored = file.substr(0, header.stored_bytes);
    file.remove_prefix(stored.size());
    const std::string plain = unpack_chunk(header, std::string(stored)).value_or("");
    if (plain.empty()) break;
    Chunk& chunk = chunks.emplace_back();
    for (ByteSource records(plain); !records.empty();)
      chunk.push_back({records.varint(), std::string(records.sized())});
  }
  return chunks;
}

std::string file_of(const std::vector<Chunk>& chunks) {
  const FileHeader header;
  std::string file(reinterpret_cast<const char*>(&header), sizeof(header));
  for (const Chunk& chunk : chunks) {
    std::string plain;
    for (const Record& record : chunk) {
      put_varint(plain, record.number);
      put_varint(plain, record.fields.size());
      plain += record.fields;
    }
    file += pack_chunk(plain, Codec::kZstdOfDifferences);
  }
  return file;
}

void change_bytes(std::string& fields) {
  const std::size_t size = fields.size();
  fields.resize(size + 32);
  fields.resize(
      LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(fields.data()), size, fields.size()));
}

// To a number next to a power of two, where sums overflow.
void change_number(std::string& fields, Random& random) {
  std::vector<std::uint64_t> numbers;
  for (ByteSource source(fields); !source.empty();) numbers.push_back(source.varint());
  constexpr std::array kBits = {0, 1, 2, 8, 20, 31, 32, 40, 53, 62, 63, 64};
  const int bits = kBits[random() % kBits.size()];
  if (numbers.empty()) numbers.push_back(0);
  numbers[random() % numbers.size()] = (bits < 64 ? std::uint64_t{1} << bits : 0) - random() % 3;
  fields.clear();
  for (const std::uint64_t number : numbers) put_varint(fields, number);
}

void change_record(Chunk& chunk, Random& random) {
  const auto any = [&] { return chunk.begin() + static_cast<int>(random() % chunk.size()); };
  const std::uint64_t choice = random() % 16;
  if (choice == 0 && chunk.size() > 1) {
    chunk.erase(any());
  } else if (choice == 1) {
    chunk.insert(any(), Record(*any()));
  } else if (choice == 2) {
    std::iter_swap(any(), any());
  } else if (choice == 3) {
    any()->number = random() % 40;
  } else if (choice < 7) {
    change_bytes(any()->fields);
  } else {
    change_number(any()->fields, random);
  }
}

}  // namespace

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                    unsigned seed) {
  Random random(seed);
  std::vector<Chunk> chunks = chunks_in({reinterpret_cast<const char*>(data), size});
  if (chunks.empty() || random() % 32 == 0) return LLVMFuzzerMutate(data, size, most);
  for (std::uint64_t changes = 1 + random() % 8; changes > 0; --changes)
    change_record(chunks[random() % chunks.size()], random);
  return file_of(chunks).copy(reinterpret_cast<char*>(data), most);
}
