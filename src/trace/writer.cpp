// Appends chunks to an .lmtrace file, and counts the events that a full disk refuses.
#include "trace/writer.h"

#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <system_error>
#include <utility>

#include "trace/limits.h"

namespace lmprof::trace {
namespace {

// Bounds the events that are kept in memory for another try while the disk stays full.
constexpr std::size_t kMaxSurvivors = 4096;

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
  chunk_ = {};
  if (!write_at(raw_bytes(FileHeader{}), 0)) {
    throw std::system_error(write_error_, std::generic_category());
  }
  file_bytes_ = sizeof(FileHeader);
}

StringId Writer::intern(std::string_view text) {
  return text.empty() ? StringId{}
                      : definitions_.intern(std::string(text.substr(0, kMaxNameBytes)));
}
StringId Writer::intern_for_track(std::string_view text) {
  return text.empty() ? StringId{}
                      : definitions_.intern_for_track(std::string(text.substr(0, kMaxNameBytes)));
}

TrackId Writer::intern(const Track& track) { return definitions_.intern(track); }
KernelId Writer::intern(const Kernel& kernel) { return definitions_.intern(kernel); }
GraphId Writer::intern(const Graph& graph) { return definitions_.intern(graph); }

void Writer::keep_only(std::vector<KernelId> kernels) {
  flush();
  if (listener_ != nullptr) listener_->end_chunk();
  definitions_.keep_only(std::move(kernels));
}

void Writer::forget_tracks(const std::function<bool(const Track&)>& stays) {
  flush();
  if (listener_ != nullptr) listener_->end_chunk();
  definitions_.forget_tracks(stays);
}

void Writer::write(const Event& event) {
  std::visit(
      [this](const auto& value) {
        if constexpr (requires { value.track; }) hold(value.track);
      },
      event);
  if (chunk_.payload().empty()) {
    for (const Event& survivor : must_survive_) chunk_.add(survivor, definitions_);
  }
  chunk_.add(event, definitions_);
  if (describes_recording(event) && must_survive_.size() < kMaxSurvivors) {
    must_survive_.push_back(event);
  } else if (const auto* run = std::get_if<GraphRun>(&event)) {
    chunk_events_ += run->durations.size();
  } else if (!std::holds_alternative<ClockSnapshot>(event)) {
    ++chunk_events_;
  }
  if (chunk_.is_full()) flush();
  if (listener_ != nullptr) listener_->hear(event);
}

void Writer::flush() {
  if (chunk_.payload().empty()) return;
  if (write_chunk(chunk_.payload(), ChunkKind::kRecords, std::exchange(chunk_events_, 0)))
    must_survive_.clear();
  chunk_.start_next_chunk();
}

std::optional<Extent> Writer::write_chunk(std::string_view payload, ChunkKind kind,
                                          std::uint64_t events) {
  const std::string packed = pack_chunk(payload, codec_, kind);
  const bool is_too_large = payload.size() > kMaxChunkBytes;
  if (is_too_large) write_error_ = EFBIG;
  if (!is_too_large && write_at(packed, file_bytes_))
    return Extent{std::exchange(file_bytes_, file_bytes_ + packed.size()), packed.size()};
  // If this fails too, the next chunk overwrites the torn one.
  [[maybe_unused]] const int ignored = ftruncate(file_, static_cast<off_t>(file_bytes_));
  unwritten_events_ += events;
  write_at(raw_bytes(unwritten_events_), offsetof(FileHeader, unwritten_events));
  return std::nullopt;
}

void Writer::move_to(int file, std::uint64_t bytes) {
  file_ = file;
  file_bytes_ = bytes;
  write_at(raw_bytes(unwritten_events_), offsetof(FileHeader, unwritten_events));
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
