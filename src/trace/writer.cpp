// Encodes events into the chunks of an .lmtrace file, and counts those that a full disk refuses.
#include "trace/writer.h"

#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <system_error>
#include <utility>

#include "trace/codec.h"
#include "trace/limits.h"

namespace lmprof::trace {
namespace {

// Bounds the recorder's memory when events come fast: a chunk is held both plain and packed.
constexpr std::size_t kFullChunkBytes = 1 << 20;
// Bounds the events that are kept in memory for another try while the disk stays full.
constexpr std::size_t kMaxSurvivors = 4096;

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

bool describes_recording(const Event& event) {
  return std::holds_alternative<RecordingBegin>(event) || std::holds_alternative<Property>(event) ||
         std::holds_alternative<Note>(event) || std::holds_alternative<Loss>(event) ||
         std::holds_alternative<DroppedMarkers>(event);
}

}  // namespace

Writer::Writer(int file, Codec codec) : codec_(codec) { start_file(file); }

void Writer::start_file(int file) {
  file_ = file;
  unwritten_events_ = 0;
  write_error_ = 0;
  must_survive_.clear();
  last_snapshots_.clear();
  if (!write_at(bytes_of(FileHeader{}), 0)) {
    throw std::system_error(write_error_, std::generic_category());
  }
  file_bytes_ = sizeof(FileHeader);
}

StringId Writer::intern(std::string_view text) {
  return text.empty() ? StringId{}
                      : definitions_.intern(std::string(text.substr(0, kMaxNameBytes)));
}
TrackId Writer::intern(const Track& track) { return definitions_.intern(track); }
KernelId Writer::intern(const Kernel& kernel) { return definitions_.intern(kernel); }
GraphId Writer::intern(const Graph& graph) { return definitions_.intern(graph); }

void Writer::keep_only(std::vector<KernelId> kernels) {
  flush();
  definitions_.keep_only(std::move(kernels));
}

template <DefinitionId Id>
void Writer::define_in_chunk(Id id) {
  const std::size_t index = definitions_.place_of(id);
  std::vector<bool>& defined = in_chunk_[kKindIndex<Id>];
  if (defined.size() <= index) defined.resize(index + 1);
  if (index == 0 || defined[index]) return;
  defined[index] = true;
  std::string payload;
  const auto number = static_cast<std::int64_t>(id);
  put_signed(payload, number - std::exchange(last_defined_[kKindIndex<Id>], number));
  auto define = [this](auto reference) { this->define_in_chunk(reference); };
  // With ids and layers stored as differences, each layer's kernels encode to the same bytes as the
  // next layer's, and compress to almost nothing.
  if constexpr (std::same_as<Id, KernelId>) {
    Kernel kernel = definitions_[id];
    kernel.layer = static_cast<std::int32_t>(std::int64_t{kernel.layer} -
                                             std::exchange(last_layer_, kernel.layer));
    encode(payload, kernel, define);
  } else {
    encode(payload, definitions_[id], define);
  }
  append_record(Defined<Id>::kRecord, payload);
  if constexpr (std::same_as<Id, TrackId>) repeat_snapshots(definitions_[id].clock);
}

void Writer::repeat_snapshots(ClockId clock) {
  if (!clocks_in_chunk_.insert(clock).second) return;
  for (const ClockSnapshot& snapshot : last_snapshots_[clock]) append(snapshot);
}

void Writer::append_record(std::uint32_t record, const std::string& payload) {
  put_varint(chunk_, record);
  put_varint(chunk_, payload.size());
  chunk_ += payload;
}

void Writer::append(const Event& event) {
  std::visit(
      [this](const auto& value) {
        std::string payload;
        auto define = [this](auto reference) { this->define_in_chunk(reference); };
        encode_fields(payload, value, define);
        append_record(value.kRecord, payload);
      },
      event);
}

void Writer::write(const Event& event) {
  if (chunk_.empty()) {
    for (const Event& survivor : must_survive_) append(survivor);
  }
  const auto* snapshot = std::get_if<ClockSnapshot>(&event);
  if (snapshot != nullptr) repeat_snapshots(snapshot->clock);
  append(event);

  if (snapshot != nullptr) {
    std::vector<ClockSnapshot>& last = last_snapshots_[snapshot->clock];
    if (last.size() == 2) last.erase(last.begin());
    last.push_back(*snapshot);
  } else if (describes_recording(event) && must_survive_.size() < kMaxSurvivors) {
    must_survive_.push_back(event);
  } else if (const auto* run = std::get_if<GraphRun>(&event)) {
    chunk_events_ += run->durations.size();
  } else {
    ++chunk_events_;
  }
  if (chunk_.size() >= kFullChunkBytes) flush();
}

void Writer::flush() {
  if (chunk_.empty()) return;
  const std::string packed = pack_chunk(chunk_, codec_);
  const bool is_too_large = chunk_.size() > kMaxChunkBytes;
  if (is_too_large) write_error_ = EFBIG;
  if (!is_too_large && write_at(packed, file_bytes_)) {
    file_bytes_ += packed.size();
    must_survive_.clear();
  } else {
    // If this fails too, the next chunk overwrites the torn one.
    [[maybe_unused]] const int ignored = ftruncate(file_, static_cast<off_t>(file_bytes_));
    unwritten_events_ += chunk_events_;
    write_at(bytes_of(unwritten_events_), offsetof(FileHeader, unwritten_events));
  }
  chunk_.clear();
  chunk_events_ = 0;
  in_chunk_ = {};
  last_defined_ = {};
  last_layer_ = 0;
  clocks_in_chunk_.clear();
}

bool Writer::write_at(std::string_view bytes, std::uint64_t offset) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(file_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) {
      write_error_ = written < 0 ? errno : ENOSPC;
      return false;
    }
    bytes.remove_prefix(static_cast<std::size_t>(written));
    offset += static_cast<std::uint64_t>(written);
  }
  return true;
}

}  // namespace lmprof::trace
