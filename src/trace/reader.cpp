#include "trace/reader.h"

#include <cerrno>
#include <cstddef>
#include <cstring>

namespace lmprof::trace {
namespace {

template <std::size_t Size>
std::string_view view(const std::array<char, Size>& bytes) {
  return {bytes.data(), bytes.size()};
}

}  // namespace

Reader::Reader(const std::filesystem::path& path) {
  const std::string name = path.string();
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) {
    const std::string cause = error ? error.message() : "not a regular file";
    throw TraceError(name + ": " + cause + ". Give the .lmtrace file that `lmprof record` wrote.");
  }
  file_.open(path, std::ios::binary);
  if (!file_) throw TraceError(name + ": " + std::strerror(errno) + ". Check its permissions.");

  const std::string bytes = read_at(0, sizeof(FileHeader));
  if (bytes.empty()) throw TraceError(name + ": the file is empty, not a trace. Record again.");
  if (!view(kFileMagic).starts_with(bytes.substr(0, kFileMagic.size()))) {
    throw TraceError(name + ": not an lmprof trace. Give a file that `lmprof record` wrote.");
  }
  FileHeader header;
  std::memcpy(&header, bytes.data(), bytes.size());
  if (header.version > kFormatVersion) {
    throw TraceError(name + ": a trace of format " + std::to_string(header.version) +
                     ", newer than this lmprof reads (" + std::to_string(kFormatVersion) +
                     "). Update lmprof.");
  }
  offset_ = std::max<std::uint64_t>(header.header_bytes, sizeof(FileHeader));
}

std::string Reader::read_at(std::uint64_t offset, std::size_t bytes) {
  std::string data(bytes, '\0');
  file_.clear();
  file_.seekg(static_cast<std::streamoff>(offset));
  file_.read(data.data(), static_cast<std::streamsize>(bytes));
  data.resize(static_cast<std::size_t>(file_.gcount()));
  return data;
}

void Reader::skip_to_next_chunk() {
  constexpr std::size_t kWindow = 4096;
  const std::string window = read_at(offset_ + 1, kWindow);
  // Short of a match, stop early enough to find a magic number that the window cuts in two.
  const std::size_t skipped =
      1 + std::min(window.find(view(kChunkMagic)),
                   window.size() - std::min(window.size(), kChunkMagic.size()));
  offset_ += skipped;
  damage_.damaged_bytes += skipped;
}

bool Reader::load_chunk() {
  for (;;) {
    const std::string header_bytes = read_at(offset_, sizeof(ChunkHeader));
    if (header_bytes.size() < sizeof(ChunkHeader)) return false;
    ChunkHeader header;
    std::memcpy(&header, header_bytes.data(), sizeof(header));
    if (!header.is_valid()) {
      skip_to_next_chunk();
      continue;
    }
    std::string stored = read_at(offset_ + sizeof(header), header.stored_bytes);
    if (stored.size() < header.stored_bytes) return false;
    if (header.kind != ChunkKind::kRecords) {
      offset_ += sizeof(header) + header.stored_bytes;
      continue;
    }
    std::optional<std::string> plain = unpack_chunk(header, std::move(stored));
    if (!plain) {
      // Bytes may be missing, so the next chunk may start before this one should end.
      skip_to_next_chunk();
      continue;
    }
    offset_ += sizeof(header) + header.stored_bytes;
    chunk_ = std::move(*plain);
    records_ = ByteSource(chunk_);
    last_defined_ = {};
    last_layer_ = 0;
    return true;
  }
}

template <DefinitionId Id>
void Reader::Resolver::operator()(Id& id, std::uint64_t stored) {
  const auto& known = ids[kKindIndex<Id>];
  const auto found = known.find(stored);
  id = static_cast<Id>(found != known.end() ? found->second : 0);
  met_unknown = met_unknown || (stored != 0 && found == known.end());
}

template <DefinitionId Id>
void Reader::read_definition(ByteSource& payload) {
  auto& known = resolver_.ids[kKindIndex<Id>];
  const std::uint64_t stored = last_defined_[kKindIndex<Id>] += payload.signed_varint();
  if (stored == 0) return;
  auto found = known.find(stored);
  if (found == known.end()) {
    typename Defined<Id>::Type value;
    decode(payload, value, resolver_);
    if (payload.failed() || resolver_.met_unknown) return;
    if constexpr (std::same_as<Id, KernelId>)
      value.layer = static_cast<std::int32_t>(std::int64_t{value.layer} + last_layer_);
    found =
        known.emplace(stored, static_cast<std::uint32_t>(definitions_.add<Id>(std::move(value))))
            .first;
  }
  if constexpr (std::same_as<Id, KernelId>)
    last_layer_ = definitions_[static_cast<Id>(found->second)].layer;
}

template <std::size_t Index>
std::optional<Event> Reader::read_event(std::uint64_t record, ByteSource& payload) {
  if constexpr (Index < std::variant_size_v<Event>) {
    using Kind = std::variant_alternative_t<Index, Event>;
    if (record != Kind::kRecord) return read_event<Index + 1>(record, payload);
    Kind value;
    decode_fields(payload, value, resolver_);
    return value;
  } else {
    return std::nullopt;  // a newer writer's
  }
}

std::optional<Event> Reader::read_record() {
  const std::uint64_t record = records_.varint();
  ByteSource payload(records_.sized());
  resolver_.met_unknown = false;
  std::optional<Event> event;
  switch (record) {
    case Defined<StringId>::kRecord:
      read_definition<StringId>(payload);
      break;
    case Defined<TrackId>::kRecord:
      read_definition<TrackId>(payload);
      break;
    case Defined<KernelId>::kRecord:
      read_definition<KernelId>(payload);
      break;
    case Defined<GraphId>::kRecord:
      read_definition<GraphId>(payload);
      break;
    default:
      event = read_event(record, payload);
  }
  if (const auto* run = event ? std::get_if<GraphRun>(&*event) : nullptr) {
    const std::size_t kernels = definitions_[run->graph].kernels.size();
    if (run->durations.size() != kernels || (!run->waits.empty() && run->waits.size() != kernels)) {
      payload.fail();
    }
  }
  if (records_.failed() || payload.failed() || resolver_.met_unknown) {
    ++damage_.damaged_records;
    return std::nullopt;
  }
  return event;
}

std::optional<Event> Reader::next() {
  while (!records_.empty() || load_chunk()) {
    if (records_.empty()) continue;
    std::optional<Event> event = read_record();
    if (!event) continue;
    if (const auto* snapshot = std::get_if<ClockSnapshot>(&*event)) clocks_.add(*snapshot);
    return event;
  }
  const std::string count = read_at(offsetof(FileHeader, unwritten_events), sizeof(std::uint64_t));
  std::memcpy(&damage_.unwritten_events, count.data(), count.size());
  return std::nullopt;
}

}  // namespace lmprof::trace
