// Reads an .lmtrace file chunk by chunk, and after damage searches for the next valid header.
#include "trace/chunk_reader.h"

#include <cerrno>
#include <cstddef>
#include <cstring>
#include <utility>

#include "trace/limits.h"

namespace lmprof::trace {
namespace {

template <std::size_t Size>
std::string_view view(const std::array<char, Size>& bytes) {
  return {bytes.data(), bytes.size()};
}

ChunkHeader header_in(std::string_view bytes) {
  ChunkHeader header;
  std::memcpy(&header, bytes.data(), sizeof(header));
  return header;
}

// How a file starts that has replaced another.
struct ReplacementStart {
  FileHeader file;
  Replacement replacement;
  ChunkHeader first_chunk;
};

std::optional<ReplacementStart> replacement_start(std::ifstream& file) {
  ReplacementStart start;
  file.clear();
  file.seekg(0).read(reinterpret_cast<char*>(&start), sizeof(start));
  const bool is_one = file && start.file.header_bytes == offsetof(ReplacementStart, first_chunk);
  return is_one ? std::optional(start) : std::nullopt;
}

}  // namespace

ChunkReader::ChunkReader(const std::filesystem::path& path) : name_(path.string()) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) {
    const std::string cause = error ? error.message() : "not a regular file";
    throw TraceError(name_ + ": " + cause + ". Give the .lmtrace file that `lmprof record` wrote.");
  }
  file_.open(path, std::ios::binary);
  if (!file_) throw TraceError(name_ + ": " + std::strerror(errno) + ". Check its permissions.");

  const std::string bytes = read_at(0, sizeof(FileHeader));
  if (bytes.empty()) throw TraceError(name_ + ": the file is empty, not a trace. Record again.");
  if (!view(kFileMagic).starts_with(bytes.substr(0, kFileMagic.size()))) {
    throw TraceError(name_ + ": not an lmprof trace. Give a file that `lmprof record` wrote.");
  }
  FileHeader header;
  std::memcpy(&header, bytes.data(), bytes.size());
  if (header.version > kFormatVersion) {
    throw TraceError(name_ + ": a trace of format " + std::to_string(header.version) +
                     ", newer than this lmprof reads (" + std::to_string(kFormatVersion) +
                     "). Update lmprof.");
  }
  offset_ = header_bytes_ = std::max<std::uint64_t>(header.header_bytes, sizeof(FileHeader));
  if (const auto start = replacement_start(file_))
    dropped_bytes_ = start->replacement.dropped_bytes;
}

// Every file of one recording has the same first chunk, and no other recording has that, since it
// holds the time of day.
bool ChunkReader::move_to_replacement() {
  std::error_code error;
  if (!std::filesystem::is_regular_file(name_, error)) return false;
  std::ifstream file(name_, std::ios::binary);
  const std::optional<ReplacementStart> start = replacement_start(file);
  if (!start || start->replacement.dropped_bytes <= dropped_bytes_ ||
      raw_bytes(start->first_chunk) != read_at(header_bytes_, sizeof(ChunkHeader)))
    return false;
  const auto [unchanged_from, dropped_bytes] = start->replacement;
  const std::uint64_t shift = dropped_bytes - dropped_bytes_;
  // This reader has fallen so far behind that what comes next is gone.
  if (offset_ < unchanged_from + shift) skip_damage(unchanged_from + shift - offset_);
  offset_ -= shift;
  bad_chunk_end_ = 0;
  header_bytes_ = start->file.header_bytes;
  dropped_bytes_ = dropped_bytes;
  file_ = std::move(file);
  return true;
}

std::string ChunkReader::read_at(std::uint64_t offset, std::size_t bytes) {
  std::string data(bytes, '\0');
  file_.clear();
  file_.seekg(static_cast<std::streamoff>(offset));
  file_.read(data.data(), static_cast<std::streamsize>(bytes));
  data.resize(static_cast<std::size_t>(file_.gcount()));
  return data;
}

std::uint64_t ChunkReader::read_unwritten_events() {
  std::uint64_t events = 0;
  const std::string bytes = read_at(offsetof(FileHeader, unwritten_events), sizeof(events));
  std::memcpy(&events, bytes.data(), bytes.size());
  return events;
}

void ChunkReader::refuse(std::string_view what, std::size_t limit, std::string_view unit) const {
  throw TraceError(name_ + ": " + std::string(what) + " is past the limit of " +
                   std::to_string(limit) + " " + std::string(unit) +
                   ". lmprof writes no such trace, so record it again.");
}

void ChunkReader::check_limits(const ChunkHeader& header) const {
  if (std::max(header.stored_bytes, header.plain_bytes) > kMaxChunkBytes)
    refuse("a chunk", kMaxChunkBytes, "bytes");
  if (header.plain_bytes > header.stored_bytes * kMaxExpansion)
    refuse("an unpacked chunk", kMaxExpansion, "times its packed size");
}

void ChunkReader::skip_damage(std::uint64_t bytes) {
  offset_ += bytes;
  damaged_bytes_ += bytes;
}

void ChunkReader::skip_to_next_header() {
  constexpr std::size_t kWindowBytes = 4096;
  const std::string window = read_at(offset_ + 1, kWindowBytes);
  std::string_view rest = window;
  // Without a match, this stops short of the window's end, so the next search finds a header that
  // straddles it.
  while (rest.size() >= sizeof(ChunkHeader) && !header_in(rest).is_valid()) rest.remove_prefix(1);
  skip_damage(1 + window.size() - rest.size());
}

// Bytes may be missing, so the next chunk may start before this one should end. But a bad chunk
// that starts inside another is skipped whole, or a file could have its bytes read any number of
// times.
void ChunkReader::skip_bad_chunk(std::uint64_t bytes) {
  if (offset_ < bad_chunk_end_) return skip_damage(bytes);
  bad_chunk_end_ = offset_ + bytes;
  skip_to_next_header();
}

std::optional<std::string> ChunkReader::next() {
  if (wanted_) {
    if (wanted_->empty()) return std::nullopt;
    offset_ = wanted_->back();
    wanted_->pop_back();
  }
  std::optional<std::string> payload = next_in_file();
  if (payload || !follows_replacements_ || !move_to_replacement()) return payload;
  return next_in_file();
}

std::optional<std::string> ChunkReader::next_in_file() {
  for (;;) {
    const std::string header_bytes = read_at(offset_, sizeof(ChunkHeader));
    if (header_bytes.size() < sizeof(ChunkHeader)) return std::nullopt;
    const ChunkHeader header = header_in(header_bytes);
    if (!header.is_valid()) {
      skip_to_next_header();
      continue;
    }
    check_limits(header);
    std::string stored = read_at(offset_ + sizeof(header), header.stored_bytes);
    if (stored.size() < header.stored_bytes) return std::nullopt;
    const std::uint64_t bytes = sizeof(header) + header.stored_bytes;
    if (header.kind != ChunkKind::kRecords) {
      offset_ += bytes;
    } else if (std::optional<std::string> plain = unpack_chunk(header, std::move(stored))) {
      last_offset_ = std::exchange(offset_, offset_ + bytes);
      return plain;
    } else {
      skip_bad_chunk(bytes);
    }
  }
}

}  // namespace lmprof::trace
