// Collects the kernel's samples in each round, or at once for Python, and writes them to the trace.
#include "record/sources/sampler.h"

#include <poll.h>

#include <ranges>

#include "abi/clock.h"
#include "facts/facts.h"

namespace lmprof::record {
namespace {

// A frame that is in use is written again this often. Names would be most of the trace if every
// chunk repeated them, yet a damaged chunk must not cost them for good.
constexpr std::uint64_t kFrameLifeNs = 30'000'000'000;
constexpr std::size_t kMaxFrames = 1 << 18;

}  // namespace

void Sampler::sample(int rate, const std::vector<pid_t>& running) {
  if (rate <= 0) return;
  period_ = std::chrono::nanoseconds(std::chrono::seconds(1)) / rate;
  try {
    rings_.emplace(period_);
    for (const pid_t pid : running) collector_.expect(pid);
    for (const pid_t pid : running) rings_->add_process(pid);
    may_skip_rounds_ = collector_.follows_python();
    if (may_skip_rounds_) start_listening();
    writer_->write(trace::Property{.key = writer_->intern(facts::kSampleRate), .number = rate});
  } catch (const SamplingRefused& refusal) {
    rings_.reset();
    writer_->write(trace::Property{.key = writer_->intern(facts::kWhyNoSamples),
                                   .text = writer_->intern(refusal.what())});
  }
}

void Sampler::collect() {
  rings_->read([this](const perf::Record& record) { collector_.add(record); });
}

void Sampler::listen() {
  std::vector<pollfd> waits = {{stop_.read_end.get(), POLLIN}};
  for (const int ring : rings_->descriptors()) waits.push_back({ring, POLLIN});
  while (poll(waits.data(), waits.size(), -1) >= 0 && waits[0].revents == 0) {
    const std::lock_guard lock(mutex_);
    collect();
    if (!collector_.follows_python()) break;
  }
}

// If the listener can't start or fails, the rounds go on, and come too late for most Python frames.
void Sampler::start_listening() {
  stop_listening();
  stop_ = posix::Pipe::open();
  if (!stop_.is_open()) return;
  is_listening_ = true;
  try {
    listener_ = std::thread([this] {
      try {
        listen();
      } catch (const std::bad_alloc&) {
      }
      is_listening_ = false;
    });
  } catch (const std::system_error&) {
  }
}

void Sampler::stop_listening() {
  stop_.write_end = {};
  if (listener_.joinable()) listener_.join();
}

std::uint32_t Sampler::write_frame(std::uint32_t caller, const Function& function,
                                   std::uint64_t now_ns) {
  const auto [entry, is_new] = frames_.try_emplace({caller, &function});
  WrittenFrame& frame = entry->second;
  if (is_new) frame.number = ++frame_count_;
  if (is_new || now_ns > frame.written_ns + kFrameLifeNs) {
    frame.written_ns = now_ns;
    writer_->write(trace::StackFrame{
        frame.number, frame.number - caller, writer_->intern(function.name),
        writer_->intern(function.module), writer_->intern(function.build_id), function.address});
  }
  return frame.number;
}

void Sampler::write(const SampledStack& stack) {
  if (frames_.size() >= kMaxFrames) frames_.clear();
  const std::uint64_t ns = std::max(stack.monotonic_ns, origin_ns_) - origin_ns_;
  std::uint32_t frame = 0;
  for (const Function* function : std::views::reverse(stack.functions))
    frame = write_frame(frame, *function, ns);
  const trace::TrackId thread =
      writer_->intern(trace::Track{.kind = trace::TrackKind::kThread,
                                   .pid = stack.pid,
                                   .tid = stack.tid,
                                   .process_name = writer_->intern_for_track(stack.process_name),
                                   .name = writer_->intern_for_track(stack.thread_name)});
  const auto cpu_ns = static_cast<std::uint64_t>(stack.waited_ns == 0 ? period_.count() : 0);
  writer_->write(trace::StackSample{thread, ns, frame, cpu_ns, stack.waited_ns});
}

std::chrono::milliseconds Sampler::write_round() {
  if (!rings_) return longest_period();
  std::unique_lock lock(mutex_, std::defer_lock);
  if (!may_skip_rounds_) {
    lock.lock();
  } else if (!lock.try_lock_for(kLongestPeriod / 2)) {
    skipped_until_ns_ = abi::monotonic_ns();
    return {};
  }
  // A sample that this thread took could lead into a library that it would then have to read.
  if (!may_skip_rounds_ || !is_listening_) collect();
  collector_.sample_if_asleep(evaluator_.first, evaluator_.second);
  const std::vector<SampledStack> stacks = collector_.take_stacks();
  const bool needs_listener = !is_listening_ && collector_.follows_python();
  lock.unlock();
  if (needs_listener) start_listening();
  for (const SampledStack& stack : stacks) {
    if (stack.monotonic_ns < wanted_from_ns_) continue;
    if (stack.monotonic_ns < skipped_until_ns_) {
      ++late_samples_;
    } else {
      write(stack);
    }
  }
  return std::min(longest_period(),
                  std::chrono::ceil<std::chrono::milliseconds>(rings_->time_to_fill() / 4));
}

void Sampler::finish() {
  may_skip_rounds_ = false;
  write_round();
  stop_listening();
  rings_.reset();
  const std::uint64_t lost = collector_.lost_records() + late_samples_;
  if (lost == 0) return;
  writer_->write(trace::Property{.key = writer_->intern(facts::kLostSamples),
                                 .number = static_cast<std::int64_t>(lost)});
}

}  // namespace lmprof::record
