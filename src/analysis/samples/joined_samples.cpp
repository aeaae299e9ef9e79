// Goes through each thread's samples, and works out what each is evidence of.
#include "analysis/samples/joined_samples.h"

#include <set>

#include "analysis/phases/by_kind.h"
#include "analysis/samples/call_tree.h"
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

// Whether a sample of the phase's own thread that is in no op is therefore host work.
bool shows_host_work(const Phase& phase, bool has_gpu) {
  return !phase.is_evaluation() || (phase.has_timed_ops() && phase.ops > 0 && !has_gpu);
}

Interval time_under_way(const Phases& phases, const trace::Definitions& defined) {
  Interval time = kNoTime;
  ByKind<bool> embeds;
  for (const Phase& phase : phases) {
    if (phase.is_evaluation() || embeds.of(phase, [&] { return defined[phase.name] == kEmbed; }))
      time = hull(time, phase.time);
  }
  return time;
}

// `next` is the answer's next phase, if any. The time before it is part of its token.
void place_in_gap(JoinedSample& sample, const Phase* next, const trace::Definitions& defined) {
  if (next == nullptr || defined[next->name] == kPrefill) return;
  sample.segment = next->segment;
  sample.token = static_cast<std::int32_t>(next->token);
}

}  // namespace

JoinedSamples join_samples(const SampleLog& log, const Phases& phases,
                           const trace::Definitions& defined, Interval run, bool has_gpu) {
  JoinedSamples joined;
  if (log.threads().empty()) return joined;
  Stacks& stacks = joined.stacks;
  stacks.under_way = time_under_way(phases, defined);
  stacks.has_phases = !phases.empty();
  CallTree tree(log, defined, stacks);
  const PhaseFinder finder(log, phases, defined);
  const std::set<ThreadId> short_lived = short_lived_threads(log, finder);
  const MeasuredTime measured(log, phases, defined, run);
  std::size_t count = 0;
  for (const auto& [id, thread] : log.threads()) count += thread.samples.size();
  for (const auto& [id, waits] : log.waits()) count += waits.size();
  joined.samples.reserve(count);

  for (const auto& [id, thread] : log.threads()) {
    const trace::Track& track = defined[thread.track];
    const auto thread_number = static_cast<std::uint32_t>(stacks.threads.size());
    stacks.threads.push_back(
        {id.first, id.second, defined[track.process_name], defined[track.name]});
    const bool is_worker = finder.is_worker(id, thread);
    const bool is_short_lived = short_lived.contains(id);
    // Without an evaluation, nothing tells the engine's workers from the program's own threads.
    const bool is_programs = stacks.under_way.length() > 0 || finder.runs_phases(id);
    for (const SampleLog::Sample& sample : thread.samples) {
      JoinedSample& own = joined.samples.emplace_back(JoinedSample{
          .ns = sample.ns,
          .ms = sample.ms,
          .node = is_short_lived ? tree.node_of_short_lived_threads() : tree.node_of(sample.frame),
          .thread = thread_number,
          .is_workers = is_worker});
      const Phase* phase = finder.phase_of(id, is_worker, sample);
      if (phase == nullptr) {
        place_in_gap(own, finder.next_in_answer(id, sample.ns), defined);
      } else {
        own.phase = phase->id;
        if (phase->is_evaluation() && defined[phase->track].tid == id.second)
          ++stacks.evaluation_samples[own.node];
      }
      const bool is_in_op = sample.kernel != trace::KernelId{};
      if (is_in_op && !sample.may_be_waiting && !is_short_lived) {
        const trace::Kernel& kernel = defined[sample.kernel];
        own.op = {kernel.op != trace::StringId{} ? kernel.op : kernel.name, kernel.backend};
      }
      if (is_worker) continue;
      const bool is_outside = phase == nullptr && finder.is_outside_phases(sample);
      own.is_host_work =
          !is_in_op && (phase != nullptr ? shows_host_work(*phase, has_gpu) : is_outside);
      own.is_own_work = is_outside && is_programs && finder.has_begun(id.first, sample.ns);
      if (own.is_host_work || own.is_own_work) own.measured_ms = measured.ms_of(id, sample);
      if (own.is_own_work) own.elapsed_ms = measured.elapsed_ms_of(id, sample);
    }
  }
  for (const auto& [id, waits] : log.waits()) {
    for (const SampleLog::Sample& wait : waits) {
      if (!log.threads().contains(id) || !finder.is_outside_phases(wait)) continue;
      place_in_gap(
          joined.samples.emplace_back(JoinedSample{
              .ns = wait.ns, .ms = wait.ms, .node = tree.node_of(wait.frame), .is_wait = true}),
          finder.next_in_answer(id, wait.ns), defined);
    }
  }
  return joined;
}

}  // namespace lmprof::analysis
