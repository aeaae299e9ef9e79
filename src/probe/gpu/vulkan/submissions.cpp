// Keeps each Vulkan queue's submissions in order, and reads their timestamps once they are done.
#include "probe/gpu/vulkan/submissions.h"

#include <algorithm>
#include <utility>

#include "probe/runtime/keep_errno.h"

namespace lmprof::probe::gpu::vulkan {
namespace {

// While the device stays busy, times are read this often. Otherwise as soon as it is idle.
constexpr std::uint64_t kReadPeriodNs = 100'000'000;
constexpr int kMaxFailedReads = 3;
constexpr std::size_t kMaxUnread = 4096;

constinit StaticName backend{"Vulkan"};
constinit StaticName overwritten{"their command buffer ran again before they could be read"};
constinit StaticName device_lost{"the device was lost"};

bool holds(const Submission& submission, const Recording& recording) {
  return std::any_of(submission.runs.begin(), submission.runs.end(),
                     [&](const Run& run) { return run.recording.get() == &recording; });
}

// A buffer that is used once belongs to the phase that recorded it, which need not submit it.
Id phase_of(const Operation& operation, const Recording& recording, const Submission& submission) {
  const bool used_once = (recording.usage & VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT) != 0;
  return used_once && operation.origin.phase != 0 ? operation.origin.phase
                                                  : submission.origin.phase;
}

}  // namespace

void Submissions::add_queue(VkQueue handle, std::string name, const QueueClock& clock) {
  const std::lock_guard lock(lock_);
  queues_.try_emplace(handle, TimedQueue{std::move(name), clock});
}

// Marks the last submission of each queue that passes the test as done, and with it all earlier
// ones. False if that was known already.
bool Submissions::mark_done(auto is_done) {
  bool is_news = false;
  for (auto& [handle, queue] : queues_) {
    std::size_t count = queue.pending.size();
    while (count > queue.done && !is_done(handle, queue.pending[count - 1])) --count;
    is_news = std::exchange(queue.done, count) != count || is_news;
  }
  return is_news;
}

bool Submissions::is_idle() const {
  return std::all_of(queues_.begin(), queues_.end(), [](const auto& entry) {
    return entry.second.done == entry.second.pending.size();
  });
}

void Submissions::give_up(const Submission& submission, Run& run, NameId reason) {
  if (run.recording == nullptr) return;
  std::map<Id, std::uint32_t> by_phase;
  for (const TimedOperation& timed : run.recording->operations)
    ++by_phase[phase_of(timed.operation, *run.recording, submission)];
  for (const auto& [phase, count] : by_phase)
    write_missing(submission.launch, phase, reason, count);
  if (run.recording->last_run == run.number) run.recording->last_run_is_unread = false;
  run.recording = nullptr;
}

void Submissions::prepare(VkQueue handle, Submission& submission) {
  const std::lock_guard lock(lock_);
  for (Run& run : submission.runs) {
    Recording& recording = *run.recording;
    const bool may_still_run =
        (recording.usage & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT) != 0;
    if (recording.last_run_is_unread) {
      if (!may_still_run)
        mark_done([&](VkQueue, const Submission& earlier) { return holds(earlier, recording); });
      read_done();
    }
    bool races = false;
    for (auto& [other, queue] : queues_) {
      // Only the recording's last run can still be unread.
      for (std::size_t place = queue.pending.size(); recording.last_run_is_unread && place-- > 0;) {
        for (Run& earlier : queue.pending[place].runs) {
          if (earlier.recording != run.recording) continue;
          races = other != handle && place >= queue.done;
          give_up(queue.pending[place], earlier, overwritten.id());
        }
      }
    }
    // If another queue may still be writing the same queries, this run's times can't be trusted
    // either.
    recording.last_run = ++runs_;
    run.number = races ? 0 : recording.last_run;
    if (recording.reset != Reset::kOnHost) continue;
    const auto reset =
        calls_->ResetQueryPoolEXT != nullptr ? calls_->ResetQueryPoolEXT : calls_->ResetQueryPool;
    for (const QueryBlock& block : recording.blocks)
      reset(device_, block.pool, block.first, QueryBlock::kQueries);
  }
  for (const Signal& wait : submission.waits) {
    const auto promised = promised_.find(wait.semaphore);
    submission.may_wait_for_host |=
        wait.value > (promised != promised_.end() ? promised->second : 0);
  }
  being_submitted_that_may_wait_ += submission.may_wait_for_host ? 1 : 0;
}

void Submissions::abandon(const Submission& submission) {
  const std::lock_guard lock(lock_);
  being_submitted_that_may_wait_ -= submission.may_wait_for_host ? 1 : 0;
}

void Submissions::forget_semaphore(VkSemaphore semaphore) {
  const std::lock_guard lock(lock_);
  promised_.erase(semaphore);
}

void Submissions::add(VkQueue handle, Submission submission) {
  const std::lock_guard lock(lock_);
  being_submitted_that_may_wait_ -= submission.may_wait_for_host ? 1 : 0;
  for (const auto& [semaphore, value] : submission.signals)
    promised_[semaphore] = std::max(promised_[semaphore], value);
  const auto found = queues_.find(handle);
  bool has_runs = false;
  for (Run& run : submission.runs) {
    if (found == queues_.end() || run.number != run.recording->last_run) {
      give_up(submission, run,
              found == queues_.end() ? reasons::unseen_queue.id() : overwritten.id());
    } else {
      has_runs = run.recording->last_run_is_unread = true;
    }
  }
  if (found == queues_.end()) return;
  TimedQueue& queue = found->second;
  // Drops submissions that have nothing left to read, which would pile up in a program that never
  // waits.
  const auto is_spent = [](const Run& run) { return run.recording == nullptr; };
  while (
      queue.done == 0 && !queue.pending.empty() && !queue.pending.front().may_wait_for_host &&
      std::all_of(queue.pending.front().runs.begin(), queue.pending.front().runs.end(), is_spent)) {
    queue.pending.pop_front();
  }
  // A submission without timed work is kept too if earlier work is pending, since its fence tells
  // when that is done.
  if (has_runs || submission.may_wait_for_host || queue.done < queue.pending.size()) {
    queue.pending.push_back(std::move(submission));
  }
}

// False if the driver doesn't have the times yet.
bool Submissions::read(TimedQueue& queue, const Submission& submission, const Run& run) {
  const Recording& recording = *run.recording;
  ticks_.resize(recording.timestamps);
  std::uint64_t* next = ticks_.data();
  for (const QueryBlock& block : recording.blocks) {
    if (calls_->GetQueryPoolResults(device_, block.pool, block.first, block.used,
                                    block.used * sizeof(*next), next, sizeof(*next),
                                    VK_QUERY_RESULT_64_BIT) != VK_SUCCESS) {
      return false;
    }
    next += block.used;
  }
  if (queue.announced.id == 0)
    queue.announced = announce_queue(queue.name, device_name_, backend.id(), new_id());
  for (std::uint64_t& time : ticks_) time = queue.clock.to_ns(time, submission.submitted_ns);

  const std::uint64_t now_ns = abi::monotonic_ns();
  const std::uint64_t host_ns = now_ns - submission.submitted_ns;
  bool is_tied = false;
  for (auto [operation, first] : recording.operations) {
    operation.origin.phase = phase_of(operation, recording, submission);
    if (operation.origin.step == 0) operation.origin.step = submission.origin.step;
    const DeviceTimes times{.begin = ticks_[first], .end = ticks_[first + 1]};
    if (!times.fit_in(host_ns)) {
      write_missing(submission.launch, operation.origin.phase, reasons::bad_timestamps.id());
      continue;
    }
    if (!std::exchange(is_tied, true)) {
      const DeviceTimes rest{.begin = times.begin, .end = ticks_.back()};
      const std::uint64_t length = (rest.fit_in(host_ns) ? rest.end : times.end) - times.begin;
      queue.clock.tie(times.begin, submission.submitted_ns,
                      std::max(submission.submitted_ns, now_ns - length), device_, *calls_);
      write_snapshot(queue.clock.fit(), queue.announced.clock);
    }
    write_operation(queue.announced, operation, submission.launch, times);
  }
  return true;
}

bool Submissions::read(TimedQueue& queue, Submission& submission) {
  for (Run& run : submission.runs) {
    if (run.recording == nullptr) continue;
    if (read(queue, submission, run)) {
      std::exchange(run.recording, nullptr)->last_run_is_unread = false;
    } else if (++submission.failed_reads < kMaxFailedReads) {
      return false;
    } else {
      give_up(submission, run, reasons::no_timestamps.id());
    }
  }
  return true;
}

// Whether reading queries could deadlock. On a driver where a read waits for the whole device, the
// device may itself be waiting for something that this thread is about to do.
bool Submissions::reading_may_hang() const {
  if (!reading_waits_) return false;
  for (const auto& [handle, queue] : queues_) {
    for (std::size_t place = queue.done; place < queue.pending.size(); ++place) {
      if (queue.pending[place].may_wait_for_host) return true;
    }
  }
  return being_submitted_that_may_wait_ > 0;
}

void Submissions::read_done() {
  if (reading_may_hang()) {
    for (auto& [handle, queue] : queues_) {
      for (; queue.done > kMaxUnread; --queue.done) {
        Submission& oldest = queue.pending.front();
        for (Run& run : oldest.runs) give_up(oldest, run, reasons::out_of_memory.id());
        queue.pending.pop_front();
      }
    }
    return;
  }
  const KeepErrno keep_errno;
  for (auto& [handle, queue] : queues_) {
    for (; queue.done > 0 && read(queue, queue.pending.front()); --queue.done)
      queue.pending.pop_front();
  }
  read_at_ns_ = abi::monotonic_ns();
}

void Submissions::read_if_due() {
  // On the software driver, a read waits for the whole device, which would stop the program from
  // running ahead of it.
  const std::uint64_t period_ns = reading_waits_ ? 10 * kReadPeriodNs : kReadPeriodNs;
  if (is_idle() || abi::monotonic_ns() - read_at_ns_ > period_ns) read_done();
}

void Submissions::on_fence(VkFence fence) {
  const std::lock_guard lock(lock_);
  if (mark_done([&](VkQueue, const Submission& submission) { return submission.fence == fence; }))
    read_if_due();
}

void Submissions::on_semaphore(const Signal& reached) {
  const auto is_reached = [&](const Signal& signal) {
    return signal.semaphore == reached.semaphore && signal.value <= reached.value;
  };
  const std::lock_guard lock(lock_);
  if (mark_done([&](VkQueue, const Submission& submission) {
        return std::any_of(submission.signals.begin(), submission.signals.end(), is_reached);
      })) {
    read_if_due();
  }
}

void Submissions::on_idle(VkQueue handle) {
  const std::lock_guard lock(lock_);
  mark_done([&](VkQueue queue, const Submission&) { return handle == nullptr || queue == handle; });
  read_if_due();
}

void Submissions::on_retired(const Recording& recording) {
  const std::lock_guard lock(lock_);
  if (recording.last_run_is_unread && mark_done([&](VkQueue, const Submission& submission) {
        return holds(submission, recording);
      })) {
    read_if_due();
  }
}

void Submissions::on_device_lost() {
  const std::lock_guard lock(lock_);
  for (auto& [handle, queue] : queues_) {
    for (Submission& submission : std::exchange(queue.pending, {})) {
      for (Run& run : submission.runs) give_up(submission, run, device_lost.id());
    }
    queue.done = 0;
  }
}

void Submissions::on_exit() {
  const std::unique_lock lock(lock_, std::try_to_lock);
  if (lock.owns_lock() && (!reading_waits_ || is_idle())) read_done();
}

}  // namespace lmprof::probe::gpu::vulkan
