// Goes through each thread's samples, and adds those that pass the filter to the profile, to the
// ops' routines and to the host work.
#include "analysis/samples/placement.h"

#include "analysis/samples/call_tree.h"
#include "analysis/samples/function_totals.h"
#include "analysis/samples/host_work.h"
#include "analysis/samples/measured_time.h"
#include "analysis/samples/phase_finder.h"

namespace lmprof::analysis {
namespace {

using ThreadId = SampleLog::ThreadId;

// Some engines start their workers anew for each token. A new thread's first sample comes after
// exactly one period, so all of those would fall into the same function, and inflate it.
std::set<ThreadId> short_lived_threads(const SampleLog& log, const PhaseFinder& finder) {
  constexpr double kFewPeriods = 8;
  constexpr std::size_t kManyThreads = 8;
  constexpr std::size_t kSamplesOfALongRun = 32;
  std::map<std::int32_t, std::vector<ThreadId>> of_process;
  std::set<std::int32_t> long_runs;
  for (const auto& [id, thread] : log.threads()) {
    const std::vector<SampleLog::Sample>& samples = thread.samples;
    if (samples.size() >= kSamplesOfALongRun) long_runs.insert(id.first);
    if (!finder.runs_phases(id) &&
        samples.back().ns - samples.front().ns < kFewPeriods * samples.front().ms * kNsPerMs)
      of_process[id.first].push_back(id);
  }
  std::set<ThreadId> all;
  for (const auto& [pid, threads] : of_process) {
    if (threads.size() >= kManyThreads && long_runs.contains(pid))
      all.insert(threads.begin(), threads.end());
  }
  return all;
}

// Stands in for a phase, so that the filters apply to a sample that is in none. `next` is the
// answer's next phase, if any.
Phase gap_at(double ns, const Phase* next, const trace::Definitions& defined) {
  if (next == nullptr || defined[next->name] == kPrefill) return {.called_ns = ns};
  return {.segment = next->segment, .token = next->token, .called_ns = ns};
}

// Whether a sample of the phase's own thread that is in no op is therefore host work.
bool shows_host_work(const Phase& phase, bool has_gpu) {
  return !phase.is_evaluation() || (phase.has_timed_ops() && phase.ops > 0 && !has_gpu);
}

}  // namespace

void Routines::count(const SamplePlace& place, const trace::Kernel& kernel,
                     const trace::Definitions& defined, const Function& function) {
  const std::string& op = defined[kernel.op != trace::StringId{} ? kernel.op : kernel.name];
  for (const std::optional<int> segment : {std::optional(place.segment), std::optional<int>()})
    ++counts_[{segment, place.phase, op, defined[kernel.backend]}][function.name];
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

PlacedSamples place_samples(const SampleLog& log, const Phases& phases, const Filter& filter,
                            const trace::Definitions& defined, Interval run, bool has_gpu) {
  PlacedSamples placed;
  if (log.threads().empty()) return placed;
  Profile& profile = placed.profile;
  CallTree tree(log, defined, profile);
  const PhaseFinder finder(log, phases, defined);
  const std::set<ThreadId> short_lived = short_lived_threads(log, finder);
  HostWorkFinder host_work(phases, filter, defined);
  const MeasuredTime measured(log, phases, defined, run);
  std::size_t sample_count = 0;
  for (const auto& [id, thread] : log.threads()) sample_count += thread.samples.size();
  profile.samples.reserve(sample_count);
  std::map<SamplePlace, std::uint32_t> places;
  for (const auto& [id, thread] : log.threads()) {
    const trace::Track& track = defined[thread.track];
    const auto thread_number = static_cast<std::uint32_t>(profile.threads.size());
    profile.threads.push_back(
        {id.first, id.second, defined[track.process_name], defined[track.name]});
    const bool is_worker = finder.is_worker(id, thread);
    const bool is_short_lived = short_lived.contains(id);
    for (const SampleLog::Sample& sample : thread.samples) {
      const std::uint32_t node =
          is_short_lived ? tree.node_of_short_lived_threads() : tree.node_of(sample.frame);
      const Phase* phase = finder.phase_of(id, is_worker, sample);
      if (phase != nullptr && phase->is_evaluation() && defined[phase->track].tid == id.second)
        host_work.add_evaluation(node);
      const Phase gap = phase == nullptr
                            ? gap_at(sample.ns, finder.next_in_answer(id, sample.ns), defined)
                            : Phase();
      const Phase& within = phase != nullptr ? *phase : gap;
      SamplePlace place{within.segment};
      if (phase != nullptr) place.phase = label_of(*phase, defined);
      if (!is_in_range(within, filter) || (filter.phase && filter.phase != place.phase)) continue;

      const auto [known, is_new] = places.try_emplace(place, places.size());
      if (is_new) profile.places.push_back(place);
      profile.samples.push_back({sample.ns, sample.ms, node, thread_number, known->second,
                                 static_cast<std::int32_t>(within.token), is_worker});
      const bool is_in_op = sample.kernel != trace::KernelId{};
      if (is_in_op && !sample.may_be_waiting && !is_short_lived)
        placed.routines.count(place, defined[sample.kernel], defined, profile.function_of(node));
      if (is_worker) continue;
      host_work.add_to_whole(sample.ms);
      if (!is_in_op &&
          (phase != nullptr ? shows_host_work(*phase, has_gpu) : finder.is_outside_phases(sample)))
        host_work.add(place.phase, node, measured.ms_of(id, sample));
      if (phase == nullptr && finder.is_outside_phases(sample) &&
          finder.has_begun(id.first, sample.ns) &&
          (host_work.has_evaluations() || finder.runs_phases(id)))
        host_work.add_own_work(node, sample.ns, measured.ms_of(id, sample),
                               measured.elapsed_ms_of(id, sample));
    }
  }
  for (const auto& [id, waits] : log.waits()) {
    for (const SampleLog::Sample& wait : waits) {
      if (!filter.phase && log.threads().contains(id) && finder.is_outside_phases(wait) &&
          is_in_range(gap_at(wait.ns, finder.next_in_answer(id, wait.ns), defined), filter))
        host_work.add_wait(tree.node_of(wait.frame), wait.ms);
    }
  }
  profile.totals = add_up_functions(profile);
  if (phases.empty()) return placed;
  profile.host_work = host_work.finish(profile, run.length() / kNsPerMs);
  host_work.name_own_work(profile, run.length() / kNsPerMs);
  return placed;
}

}  // namespace lmprof::analysis
