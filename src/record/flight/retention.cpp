// Shares a trace's room out among its recent, saved and thinned slices.
// docs/tasks/flight-recorder.md states the bounds that follow.
#include "record/flight/retention.h"

#include <algorithm>

namespace lmprof::record {
namespace {

// Hours of a busy server's tokens, yet quick to copy.
constexpr std::uint64_t kLeastRoomForOlder = 100'000'000;
constexpr std::uint64_t kLeastWorthDropping = 250'000;

std::uint64_t bytes_when_old(const TraceSlice& slice) {
  return slice.is_saved ? slice.whole.bytes : slice.thinned_bytes();
}

}  // namespace

std::uint64_t TraceSlice::thinned_bytes() const {
  if (outline.empty()) return whole.bytes;
  std::uint64_t bytes = 0;
  for (const trace::Extent& chunk : outline) bytes += chunk.bytes;
  return bytes;
}

// Shorter slices would compress badly, and with longer ones a saved token would cost more room.
bool Retention::is_complete(std::uint64_t slice_ns, std::uint64_t slice_bytes) const {
  constexpr std::uint64_t kShortestNs = 600'000'000;
  constexpr std::uint64_t kLongestNs = 5'000'000'000;
  if (limit_.file_bytes > 0) return slice_bytes >= limit_.file_bytes / 32 || slice_ns >= kLongestNs;
  return slice_ns >= std::clamp(limit_.ns / 8, kShortestNs, kLongestNs);
}

// There is always room to save all that must count as recent.
std::uint64_t Retention::room_for_older() const {
  return limit_.file_bytes > 0 ? limit_.file_bytes / 2
                               : std::max(kLeastRoomForOlder, 2 * most_recent_bytes_);
}

// With a size, the recent slices get a quarter of it, and what the older ones leave of their half.
std::size_t Retention::first_recent(const std::deque<TraceSlice>& slices) const {
  std::uint64_t recent = 0;
  for (const TraceSlice& slice : slices) recent += slice.whole.bytes;
  std::uint64_t older = 0;
  std::size_t place = 0;
  for (; place < slices.size(); ++place) {
    const TraceSlice& slice = slices[place];
    const bool is_recent = limit_.file_bytes > 0 ? recent + std::min(older, room_for_older()) <=
                                                       limit_.file_bytes / 4 * 3
                                                 : slice.end_ns + limit_.ns > slices.back().end_ns;
    if (is_recent && !slice.is_thinned) break;
    recent -= slice.whole.bytes;
    older += bytes_when_old(slice);
  }
  return place;
}

std::vector<Fate> Retention::decide(const std::deque<TraceSlice>& slices,
                                    std::uint64_t file_bytes) {
  const std::size_t older_count = first_recent(slices);
  std::uint64_t recent = 0;
  for (std::size_t place = older_count; place < slices.size(); ++place)
    recent += slices[place].whole.bytes;
  most_recent_bytes_ = std::max(most_recent_bytes_, recent);

  std::vector<Fate> fates(slices.size(), Fate::kStays);
  const std::uint64_t room = room_for_older();
  std::uint64_t saved = 0;
  std::uint64_t older = 0;
  std::uint64_t dropped = 0;
  for (std::size_t place = older_count; place-- > 0;) {
    const TraceSlice& slice = slices[place];
    if (slice.is_saved) saved += slice.whole.bytes;
    const bool stays = slice.outline.empty() || (slice.is_saved && saved <= room / 4 * 3);
    const std::uint64_t bytes = stays ? slice.whole.bytes : slice.thinned_bytes();
    older += bytes;
    fates[place] = older > room ? Fate::kGoes : stays ? Fate::kStays : Fate::kIsThinned;
    dropped += slice.whole.bytes - (older > room ? 0 : bytes);
  }
  // A rewrite copies all that stays, so it waits until it drops a fair share.
  const bool is_due = limit_.file_bytes > 0
                          ? file_bytes >= limit_.file_bytes / 8 * 7 && dropped >= file_bytes / 16
                          : dropped >= std::max(file_bytes / 4, kLeastWorthDropping);
  return is_due ? fates : std::vector<Fate>();
}

}  // namespace lmprof::record
