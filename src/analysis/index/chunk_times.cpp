// Notes each chunk's times and phases as it is read, and looks the phases up at the end.
#include "analysis/index/chunk_times.h"

#include <set>

#include "facts/facts.h"

namespace lmprof::analysis {

void ChunkTimes::add(const trace::Event& event, std::uint64_t offset) {
  if (chunks_.empty() || chunks_.back().block.offset != offset) {
    if (!chunks_.empty()) {
      // Threads take turns, and so name the same phases again and again.
      std::vector<trace::PhaseId>& ids = chunks_.back().phases;
      std::ranges::sort(ids);
      ids = std::vector(ids.begin(), std::unique(ids.begin(), ids.end()));
    }
    chunks_.push_back({{offset}});
  }
  Chunk& chunk = chunks_.back();
  std::visit(
      [&](const auto& value) {
        if constexpr (requires { value.begin; })
          chunk.block.time = hull(chunk.block.time, reader_->to_ns(value.track, value.begin));
        if constexpr (requires { value.phase; }) {
          if (value.phase != 0 && (chunk.phases.empty() || chunk.phases.back() != value.phase))
            chunk.phases.push_back(value.phase);
        }
      },
      event);
  if (const auto* snapshot = std::get_if<trace::ClockSnapshot>(&event)) {
    // Each chunk repeats the last ones.
    std::vector<Snapshot>& known = snapshots_[snapshot->clock];
    if (known.empty() || snapshot->ticks > known.back().event.ticks)
      known.push_back({offset, *snapshot});
  }
}

void ChunkTimes::add_snapshots_of_devices(IndexHead& head) const {
  std::set<trace::ClockId> clocks;
  for (const trace::Track& track : head.tracks) {
    if (track.kind == trace::TrackKind::kQueue && snapshots_.contains(track.clock))
      clocks.insert(track.clock);
  }
  for (const trace::ClockId clock : clocks) {
    const std::vector<Snapshot>& all = snapshots_.at(clock);
    for (std::size_t place = 0; place < all.size(); ++place) {
      const std::size_t outdated_by = place + trace::Clocks::kBaseline + 1;
      const Interval in_use{
          static_cast<double>(all[place].event.host_ns),
          outdated_by < all.size() ? static_cast<double>(all[outdated_by].event.host_ns) : kNever};
      if (place == 0 || all[place].chunk != all[place - 1].chunk)
        head.chunks.push_back({all[place].chunk});
      head.chunks.back().time = hull(head.chunks.back().time, in_use);
    }
  }
}

void ChunkTimes::finish(const SettledRun& run, IndexHead& head) const {
  constexpr double kNearNs = 1e9;
  std::set<trace::PhaseId> lost;
  for (const Chunk& chunk : chunks_) {
    std::vector<Interval> times;
    if (chunk.block.time.length() >= 0) times.push_back(chunk.block.time);
    for (const trace::PhaseId id : chunk.phases) {
      if (const Phase* phase = run.log.find(id)) {
        times.push_back({phase->called_ns, phase->called_ns + kNearNs});
      } else {
        lost.insert(id);
      }
    }
    for (const Interval& time : merged(std::move(times)))
      head.chunks.push_back({chunk.block.offset, time});
  }
  add_snapshots_of_devices(head);
  // Where the trace's start was dropped, so is the work of the phases that began in it.
  if (!run.totals.recording.properties.contains(facts::kHistoryBegin))
    head.lost_phases.assign(lost.begin(), lost.end());
}

}  // namespace lmprof::analysis
