// Notes each chunk's times and phases as it is read, and looks the phases up at the end.
#include "analysis/index/chunk_times.h"

#include <set>

#include "facts/facts.h"

namespace lmprof::analysis {

void ChunkTimes::add(const trace::Event& event, std::uint64_t offset) {
  if (chunks_.empty() || chunks_.back().block.offset != offset) {
    if (!chunks_.empty()) chunks_.back().phases.shrink_to_fit();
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
}

void ChunkTimes::finish(const SettledRun& run, IndexHead& head) const {
  std::set<trace::PhaseId> lost;
  for (const Chunk& chunk : chunks_) {
    Interval& time = head.chunks.emplace_back(chunk.block).time;
    for (const trace::PhaseId id : chunk.phases) {
      if (const Phase* phase = run.log.find(id)) {
        time = hull(time, phase->called_ns);
      } else {
        lost.insert(id);
      }
    }
  }
  // Where the trace's start was dropped, so is the work of the phases that began in it.
  if (!run.totals.recording.properties.contains(facts::kHistoryBegin))
    head.lost_phases.assign(lost.begin(), lost.end());
}

}  // namespace lmprof::analysis
