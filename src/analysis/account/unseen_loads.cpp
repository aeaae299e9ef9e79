// Finds the loading of an engine that starts a process for each model, and loads in calls that no
// hook sees.
#include "analysis/account/books.h"
#include "facts/facts.h"

namespace lmprof::analysis {

std::map<int, Interval> unseen_loads(const Books& books) {
  std::map<int, double> lengths_ns;
  for (const Segment& segment : books.summary.segments) {
    const std::optional<std::int64_t> ms = number_of(segment.properties, facts::kStartUpTime);
    if (ms > 0 && !books.summary.is_filtered)
      lengths_ns[segment.number] = static_cast<double>(*ms) * kNsPerMs;
  }
  if (lengths_ns.empty()) return {};
  std::map<int, Interval> loads;
  for (const Phase* phase : books.phases) {
    if (const auto length = lengths_ns.extract(phase->segment))
      loads[phase->segment] = {phase->time.begin - length.mapped(), phase->time.begin};
  }
  // That length is an estimate. A request that waited for the load has measured it.
  for (const RequestRow& request : books.summary.requests) {
    const auto load = loads.find(request.segment);
    if (load != loads.end() && request.wait[Stage::kLoading] > 0)
      load->second.begin = load->second.end - request.wait[Stage::kLoading] * kNsPerMs;
  }
  return loads;
}

}  // namespace lmprof::analysis
