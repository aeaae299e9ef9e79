// Cuts each thread's time into its phases and the gaps between them, and counts the samples in
// each.
#include "analysis/samples/measured_time.h"

#include <cmath>

namespace lmprof::analysis {

namespace {

constexpr std::int64_t kEdge = -100;  // the kinds of the first and the last gap are from here down

// Of the thread at work and asleep, in order.
std::vector<double> times_of_samples(const SampleLog& log, SampleLog::ThreadId id) {
  std::vector<double> times;
  for (const SampleLog::Sample& sample : log.threads().at(id).samples) times.push_back(sample.ns);
  if (!log.waits().contains(id)) return times;
  for (const SampleLog::Sample& wait : log.waits().at(id)) times.push_back(wait.ns);
  std::ranges::sort(times);
  return times;
}

}  // namespace

std::int64_t MeasuredTime::Thread::kind_at(double ns) const {
  const auto after = std::ranges::upper_bound(stretches, ns, {}, &Stretch::begin_ns);
  return after != stretches.begin() ? after[-1].kind : 0;
}

MeasuredTime::MeasuredTime(const SampleLog& log, const Phases& phases,
                           const trace::Definitions& defined, Interval run) {
  std::map<SampleLog::ThreadId, std::vector<const Phase*>> of_thread;
  for (const Phase& phase : phases) {
    const SampleLog::ThreadId id{defined[phase.track].pid, defined[phase.track].tid};
    if (log.threads().contains(id) && phase.paused_ns <= phase.time.length() / 2)
      of_thread[id].push_back(&phase);
  }
  for (auto& [id, own] : of_thread) {
    Thread& thread = threads_[id];
    const std::vector<double> sampled_ns = times_of_samples(log, id);
    auto next_sample = sampled_ns.begin();
    double until_ns = run.begin;
    std::int64_t edge = kEdge;
    const auto add = [&](double end_ns, std::int64_t kind) {
      if (end_ns <= until_ns) return;
      // Only a stretch with a sample in it is ever looked up.
      if (!thread.stretches.empty() &&
          (next_sample == sampled_ns.end() || *next_sample >= until_ns))
        thread.stretches.pop_back();
      while (next_sample != sampled_ns.end() && *next_sample < until_ns) ++next_sample;
      thread.stretches.push_back({until_ns, kind});
      thread.tallies[kind].measured_ms += (end_ns - until_ns) / kNsPerMs;
      until_ns = end_ns;
    };
    // Each class of length is eight times the one before. The first and the last gap have their
    // own.
    const auto add_gap = [&](double end_ns, bool is_edge) {
      const double length = std::clamp(end_ns - until_ns, 1.0, 1e18);
      add(end_ns, is_edge ? edge-- : -1 - std::ilogb(length) / 3);
    };
    const auto begin_of = [](const Phase* phase) { return phase->time.begin; };
    if (!std::ranges::is_sorted(own, {}, begin_of)) std::ranges::stable_sort(own, {}, begin_of);
    for (const Phase* phase : own) {
      add_gap(phase->time.begin, phase == own.front());
      add(phase->time.end, static_cast<std::int64_t>(phase->name));
    }
    add_gap(run.end, true);
    for (const SampleLog::Sample& sample : log.threads().at(id).samples) {
      Tally& tally = thread.tallies[thread.kind_at(sample.ns)];
      tally.sampled_ms += sample.ms;
      ++tally.samples;
    }
    if (!log.waits().contains(id)) continue;
    for (const SampleLog::Sample& wait : log.waits().at(id))
      thread.tallies[thread.kind_at(wait.ns)].measured_ms -= wait.ms;
  }
}

double MeasuredTime::ms_of(SampleLog::ThreadId thread, const SampleLog::Sample& sample) const {
  constexpr double kFewestSamples = 16;
  constexpr double kStandardErrors = 3;
  const auto found = threads_.find(thread);
  if (found == threads_.end()) return sample.ms;
  const Tally& tally = found->second.tallies.at(found->second.kind_at(sample.ns));
  const double factor = tally.measured_ms / tally.sampled_ms;
  const bool is_chance = std::abs(factor - 1) <= kStandardErrors / std::sqrt(tally.samples);
  return tally.samples >= kFewestSamples && is_chance ? factor * sample.ms : sample.ms;
}

double MeasuredTime::elapsed_ms_of(SampleLog::ThreadId thread,
                                   const SampleLog::Sample& sample) const {
  // A sleep that was not seen must not turn into work.
  constexpr double kLargestFactor = 3;
  const auto found = threads_.find(thread);
  const std::int64_t kind = found != threads_.end() ? found->second.kind_at(sample.ns) : kEdge;
  if (kind <= kEdge) return ms_of(thread, sample);
  const Tally& tally = found->second.tallies.at(kind);
  const double factor = tally.measured_ms / tally.sampled_ms;
  return factor > 0 && factor <= kLargestFactor ? factor * sample.ms : sample.ms;
}

}  // namespace lmprof::analysis
