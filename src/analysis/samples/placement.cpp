// Adds the samples that pass the filter to the profile, to the ops' routines and to the host work.
#include "analysis/samples/placement.h"

#include "analysis/samples/function_totals.h"
#include "analysis/samples/host_work.h"

namespace lmprof::analysis {

void Routines::count(const SamplePlace& place, const std::string& op, const std::string& backend,
                     const Function& function) {
  for (const std::optional<int> segment : {std::optional(place.segment), std::optional<int>()})
    ++counts_[{segment, place.phase, op, backend}][function.name];
}

void Routines::name(std::vector<OpTotal>& ops, std::optional<int> segment) const {
  constexpr std::uint64_t kFewestSamples = 3;
  for (OpTotal& op : ops) {
    const auto found = counts_.find({segment, op.phase, op.op, op.backend});
    if (found == counts_.end() || op.is_queueing || op.opaque) continue;
    const auto most =
        std::ranges::max_element(found->second, {}, [](const auto& entry) { return entry.second; });
    if (most->second >= kFewestSamples) op.routine = most->first;
  }
}

PlacedSamples place_samples(const Stacks& stacks, std::span<const JoinedSample> samples,
                            const PhaseLog& log, const Filter& filter,
                            const trace::Definitions& defined, Interval time) {
  PlacedSamples placed;
  if (stacks.threads.empty()) return placed;
  Profile& profile = placed.profile;
  profile = {.functions = stacks.functions, .nodes = stacks.nodes, .threads = stacks.threads};
  profile.is_of_time_range = filter.time_ns.has_value();
  profile.samples.reserve(samples.size());
  HostWorkFinder host_work(stacks, log.phases(), filter, defined);
  std::map<SamplePlace, std::uint32_t> places;
  for (const JoinedSample& sample : samples) {
    // Stands in for a phase, so that the filters apply to a sample that is in none.
    const Phase gap{.segment = sample.segment, .token = sample.token, .called_ns = sample.ns};
    // An index leaves out phases that the filter would.
    const Phase* within = sample.phase != 0 ? log.find(sample.phase) : &gap;
    if (within == nullptr || !is_in_range(*within, filter)) continue;
    SamplePlace place{within->segment};
    if (sample.phase != 0) place.phase = label_of(*within, defined);
    if (filter.phase && filter.phase != place.phase) continue;
    if (sample.is_wait) {
      host_work.add_wait(sample.node, sample.ms);
      continue;
    }
    const auto [known, is_new] = places.try_emplace(place, places.size());
    if (is_new) profile.places.push_back(place);
    profile.samples.push_back({sample.ns, sample.ms, sample.node, sample.thread, known->second,
                               static_cast<std::int32_t>(within->token), sample.is_workers});
    if (sample.op) {
      placed.routines.count(place, defined[sample.op->first], defined[sample.op->second],
                            profile.function_of(sample.node));
    }
    if (!sample.is_workers) host_work.add_to_whole(sample.ms);
    if (sample.is_host_work) host_work.add(place.phase, sample.node, sample.measured_ms);
    if (sample.is_own_work)
      host_work.add_own_work(sample.node, sample.ns, sample.measured_ms, sample.elapsed_ms);
  }
  profile.totals = add_up_functions(profile);
  if (!stacks.has_phases) return placed;
  profile.host_work = host_work.finish(profile, time.length() / kNsPerMs);
  host_work.name_own_work(profile, time.length() / kNsPerMs);
  return placed;
}

}  // namespace lmprof::analysis
