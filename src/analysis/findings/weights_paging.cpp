// Finding: the weights are read from storage, because they are not in the page cache.
#include "analysis/findings/checks.h"
#include "facts/facts.h"

namespace lmprof::analysis::findings {
namespace {

constexpr double kMebibyte = 1 << 20;

struct Reading {
  std::vector<Interval> intervals;
  double bytes = 0;
  double ms = 0;  // the part of the intervals in which the count of bytes read rose

  void measure(const Evidence& run) {
    std::vector<Interval> busy;
    const std::vector<Interval> times = merged(intervals);
    std::optional<OverlapIndex> index;
    for (const SensorSeries* process : run.sensors.all_of(trace::quantities::kBytesRead, times)) {
      const Series& read = process->series;
      const Interval extent = read.extent();
      if (read.rise(within_reach(times, extent), {-kNever, kNever}) == 0) continue;
      if (!index) index.emplace(intervals);
      for (const std::size_t place : index->meeting({&extent, 1})) {
        const Interval& interval = intervals[place];
        const double before = read.at(interval.begin);
        const double more = read.at(interval.end) - before;
        bytes += more;
        for (double from = std::max(interval.begin, read.extent().begin);
             more > 0 && from < interval.end;) {
          const double to =
              std::min(interval.end, std::max(read.step_around(from, 0).end, from + kNsPerMs));
          if (read.at(to) > read.at(from)) busy.push_back({from, to});
          // At the huge times that a damaged trace can hold, a millisecond is lost in rounding.
          from = to > from && to < read.extent().end ? to : interval.end;
        }
      }
    }
    ms = covered_length(std::move(busy)) / kNsPerMs;
  }
};

}  // namespace

Result weights_paging(const Evidence& run) {
  const double model_bytes = run.number(facts::kModelBytes).value_or(kNever);
  Reading loading;
  Reading evaluating;
  double all_ms = 0;
  for (const Phase* phase : run.own_phases()) {
    all_ms += phase->total_ms();
    const std::string_view name = run.defined[phase->name];
    if (name == kLoad || phase->is_evaluation())
      (name == kLoad || name == kWarmup ? loading : evaluating).intervals.push_back(phase->time);
  }
  loading.measure(run);
  evaluating.measure(run);
  // A cold start reads libraries too.
  const double bytes = loading.bytes + evaluating.bytes;
  const double cost_ms = loading.ms + evaluating.ms;
  if (bytes < std::max(model_bytes / 2, 32 * kMebibyte) || cost_ms < all_ms / 20)
    return std::nullopt;

  const bool is_evicted = bytes > 1.5 * model_bytes && evaluating.bytes > model_bytes / 2;
  const double faults = run.whole.major_faults;
  return Finding{
      .title = is_evicted ? "The weights don't stay in memory" : "The weights came from storage",
      .message = fmt::format("{:.0f} MiB were read from storage, for a model of {:.0f} MiB: {:.0f} "
                             "while loading and {:.0f} while evaluating, with {:.0f} major faults.",
                             bytes / kMebibyte, model_bytes / kMebibyte, loading.bytes / kMebibyte,
                             evaluating.bytes / kMebibyte, faults),
      .advice = is_evicted ? "Free some memory, or use a smaller quantisation or context."
                           : "A second run finds them in the page cache. For a quick first one, "
                             "put the model on faster storage.",
      .cost_ms = cost_ms,
      .bound = kAtMost,
      .evidence = {{"bytes_read", bytes},
                   {"bytes_read_while_evaluating", evaluating.bytes},
                   {"major_faults", faults}},
      .paid_by = evaluating.ms < cost_ms / 10 ? kLoad : nullptr};
}

}  // namespace lmprof::analysis::findings
