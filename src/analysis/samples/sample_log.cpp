// Looks up the samples within each op of the same thread.
#include "analysis/samples/sample_log.h"

#include "analysis/event_times.h"

namespace lmprof::analysis {

void SampleLog::add(const trace::StackSample& sample) {
  const trace::Track& track = reader_->definitions()[sample.track];
  if (sample.waited_ns > 0) {
    return waits_[{track.pid, track.tid}].push_back(
        {reader_->to_ns(sample.track, sample.time),
         static_cast<float>(static_cast<double>(sample.waited_ns) / kNsPerMs), sample.frame});
  }
  Thread& thread = threads_[{track.pid, track.tid}];
  thread.track = sample.track;
  // Only a damaged trace goes back in time.
  const double ns = std::max(reader_->to_ns(sample.track, sample.time),
                             thread.samples.empty() ? 0 : thread.samples.back().ns);
  thread.samples.push_back(
      {ns, static_cast<float>(static_cast<double>(sample.cpu_ns) / kNsPerMs), sample.frame});
}

SampleLog::Thread* SampleLog::thread_of(trace::TrackId track) {
  if (threads_.empty()) return nullptr;
  const trace::Track& defined = reader_->definitions()[track];
  if (defined.kind != trace::TrackKind::kThread) return nullptr;
  const auto found = threads_.find({defined.pid, defined.tid});
  return found != threads_.end() ? &found->second : nullptr;
}

std::span<SampleLog::Sample> SampleLog::samples_in(Thread& thread, Interval time) {
  // No op has so many, and the limit bounds the work on a trace whose ops all overlap.
  constexpr std::ptrdiff_t kMaxInOne = 4096;
  // An op comes soon after its samples, so the search starts among the last.
  std::ptrdiff_t reach = 8;
  while (reach < std::ssize(thread.samples) && thread.samples.end()[-reach].ns >= time.begin)
    reach *= 8;
  const auto begin =
      std::ranges::lower_bound(thread.samples.end() - std::min(reach, std::ssize(thread.samples)),
                               thread.samples.end(), time.begin, {}, &Sample::ns);
  const auto last = begin + std::min(kMaxInOne, thread.samples.end() - begin);
  return {begin,
          std::find_if(begin, last, [&](const Sample& sample) { return sample.ns >= time.end; })};
}

void SampleLog::add(const trace::GraphRun& run) {
  Thread* thread = thread_of(run.track);
  if (thread == nullptr) return;
  thread->runs_ops = true;
  const auto [whole, ns_per_tick] = time_of(*reader_, run);
  const std::vector<trace::KernelId>& kernels = reader_->definitions()[run.graph].kernels;
  std::size_t passed = 0;
  double end_ns = whole.begin;
  for (Sample& sample : samples_in(*thread, whole)) {
    while (passed < kernels.size() && end_ns <= sample.ns)
      end_ns += static_cast<double>(run.durations[passed++]) * ns_per_tick;
    if (passed == 0) break;
    sample.kernel = kernels[passed - 1];
    // A barrier may lie anywhere in an op, so a sample can't be told from the wait.
    sample.may_be_waiting =
        !run.waits.empty() && 4 * run.waits[passed - 1] > run.durations[passed - 1];
  }
}

void SampleLog::add(const trace::KernelSpan& span) {
  Thread* thread = thread_of(span.track);
  if (thread == nullptr) return;
  thread->runs_ops = true;
  // A kernel comes after those that it called, which keep their samples.
  for (Sample& sample : samples_in(*thread, interval_of(*reader_, span))) {
    if (sample.kernel == trace::KernelId{}) sample.kernel = span.kernel;
  }
}

void SampleLog::add(const trace::Span& span) {
  Thread* thread = span.kind == trace::SpanKind::kResultUnclaimed ? thread_of(span.track) : nullptr;
  if (thread == nullptr) return;
  for (Sample& sample : samples_in(*thread, interval_of(*reader_, span)))
    sample.is_unclaimed = true;
}

}  // namespace lmprof::analysis
