// Keeps each OpenCL queue's unfinished commands in a ring buffer, and reads their events in order.
#include "probe/gpu/opencl/timed_queue.h"

#include <cstdlib>
#include <new>

#include "probe/runtime/keep_errno.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::gpu::opencl {
namespace {

constexpr std::size_t kMaxInFlight = 1 << 20;
// If the program doesn't wait, times are read after this many commands or this much time.
constexpr std::size_t kCollectEvery = 32;
constexpr std::uint64_t kCollectPeriodNs = 50'000'000;
// A failed command never gets times, and would hold up all behind it.
constexpr std::size_t kCheckForFailureEvery = 4096;

// Entries are used again, and never freed, so the list can be read without a lock.
std::atomic<TimedQueue*> queues = nullptr;
std::atomic_flag watches_exit;

struct KnownDevice {
  std::atomic<cl_device_id> device;
  std::atomic<NameId> plain_name;
};
std::array<KnownDevice, 64> known_devices;

NameId name_device(const Driver& driver, cl_device_id device) {
  std::array<char, 256> name{};
  if (driver.device_info(device, CL_DEVICE_NAME, name.size() - 1, name.data(), nullptr) !=
      CL_SUCCESS) {
    return intern("OpenCL device");
  }
  const NameId plain_name = intern(name.data());
  std::size_t same_name_counts = 0;
  for (KnownDevice& known : known_devices) {
    cl_device_id held = nullptr;
    if (known.device.compare_exchange_strong(held, device)) known.plain_name = plain_name;
    if (held == nullptr || held == device) break;
    same_name_counts += known.plain_name == plain_name ? 1 : 0;
  }
  return device_name(name.data(), same_name_counts);
}

}  // namespace

TimedQueue* TimedQueue::find(cl_command_queue handle) {
  TimedQueue* queue = handle != nullptr ? queues.load(std::memory_order_acquire) : nullptr;
  while (queue != nullptr && queue->handle_.load(std::memory_order_acquire) != handle)
    queue = queue->next_;
  return queue;
}

void TimedQueue::add(cl_command_queue handle, cl_device_id device, const Driver& driver,
                     const Request& request, bool has_profiling) {
  const KeepErrno keep_errno;
  if (TimedQueue* stale = find(handle)) stale->handle_ = nullptr;
  collect_all(Collect::kFinished);
  TimedQueue* queue = queues.load();
  for (; queue != nullptr; queue = queue->next_) {
    int unused = 0;
    if (queue->count_ == 0 && queue->references_.compare_exchange_strong(unused, -1)) break;
  }
  if (queue == nullptr) {
    void* memory = std::malloc(sizeof(TimedQueue));
    if (memory == nullptr) return;
    queue = new (memory) TimedQueue();
    pthread_mutex_init(&queue->commands_lock_, nullptr);
    queue->references_ = -1;
    queue->next_ = queues.load();
    while (!queues.compare_exchange_weak(queue->next_, queue)) {
    }
  }
  queue->handle_ = nullptr;
  queue->driver_ = driver;
  queue->request_ = request;
  queue->has_profiling_ = has_profiling;
  queue->start(handle, device);

  // Registered after the driver's own handlers, so that it runs before them.
  if (!watches_exit.test_and_set()) {
    std::atexit([] { collect_all(Collect::kFinished); });
    pthread_atfork(nullptr, nullptr, [] { queues = nullptr; });
  }
}

void TimedQueue::start(cl_command_queue handle, cl_device_id device) {
  queue_ = announce_queue("OpenCL queue", name_device(driver_, device), intern("OpenCL"), new_id());
  clock_fit_ = {};
  // A command's queued time lies within the call that enqueued it, which ties the two clocks. The
  // program's first commands may all block for long, so this adds a short one.
  if (has_profiling_ && driver_.enqueue_marker != nullptr) {
    Command marker{.enqueue_begin_ns = abi::monotonic_ns()};
    const bool enqueued = driver_.enqueue_marker(handle, &marker.event) == CL_SUCCESS;
    marker.enqueue_end_ns = abi::monotonic_ns();
    if (enqueued) watch(marker);
  }
  references_ = 1;
  handle_.store(handle, std::memory_order_release);
}

void TimedQueue::release() {
  collect(Collect::kFinished);
  // If the queue was never used, its marker's event is still held, and would keep the context
  // alive.
  Command marker{};
  if (references_ == 1 && count_ == 1 && !collecting_.test_and_set()) {
    if (peek(marker) && marker.launch == 0) {
      const OwnCall own_call;
      driver_.release_event(marker.event);
      pop();
    }
    collecting_.clear();
  }
  references_.fetch_sub(1);
}

bool TimedQueue::push(const Command& command) {
  pthread_mutex_lock(&commands_lock_);
  const std::size_t count = count_.load(std::memory_order_relaxed);
  if (count == capacity_ && capacity_ < kMaxInFlight) [[unlikely]] {
    const KeepErrno keep_errno;
    const std::size_t larger = std::max<std::size_t>(2 * capacity_, 2 * kCollectEvery);
    if (auto* moved = static_cast<Command*>(std::realloc(commands_, larger * sizeof(Command)))) {
      std::copy_n(moved, first_, moved + capacity_);  // the part that had wrapped around
      commands_ = moved;
      capacity_ = larger;
    }
  }
  const bool has_room = count < capacity_;
  if (has_room) {
    commands_[(first_ + count) & (capacity_ - 1)] = command;
    count_.store(count + 1, std::memory_order_relaxed);
  }
  pthread_mutex_unlock(&commands_lock_);
  return has_room;
}

bool TimedQueue::peek(Command& command) {
  pthread_mutex_lock(&commands_lock_);
  const bool has_one = count_.load(std::memory_order_relaxed) > 0;
  if (has_one) command = commands_[first_];
  pthread_mutex_unlock(&commands_lock_);
  return has_one;
}

void TimedQueue::pop() {
  pthread_mutex_lock(&commands_lock_);
  first_ = (first_ + 1) & (capacity_ - 1);
  count_.store(count_.load(std::memory_order_relaxed) - 1, std::memory_order_relaxed);
  pthread_mutex_unlock(&commands_lock_);
}

void TimedQueue::watch(const Command& command) {
  if (!push(command)) {
    const OwnCall own_call;
    driver_.release_event(command.event);
    write_missing(command.launch, command.operation.origin.phase, reasons::out_of_memory.id());
    return collect(Collect::kAll);
  }
  const std::size_t count = count_.load(std::memory_order_relaxed);
  if (count % kCollectEvery == 0 ||
      command.enqueue_end_ns > collect_at_ns_.load(std::memory_order_relaxed)) {
    collect(count % kCheckForFailureEvery == 0 ? Collect::kAll : Collect::kFinished);
  }
}

// False if the command is not over yet.
bool TimedQueue::read(const Command& command, Collect what) {
  const auto time = [&](cl_profiling_info which, std::uint64_t& ns) {
    return driver_.profiling_info(command.event, which, sizeof(ns), &ns, nullptr) == CL_SUCCESS;
  };
  const auto missing = [&](NameId reason) {
    if (command.launch != 0) write_missing(command.launch, command.operation.origin.phase, reason);
    return true;
  };
  DeviceTimes times{};
  if (!time(CL_PROFILING_COMMAND_END, times.end)) {
    // Some drivers have no times for a marker, and it must not hold up the rest.
    if (what == Collect::kFinished && (command.launch != 0 || count_ < kCollectEvery)) return false;
    if (what == Collect::kFinished) return true;
    cl_int status = CL_QUEUED;
    const cl_int error = driver_.event_info(command.event, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                            sizeof(status), &status, nullptr);
    if (error != CL_SUCCESS || status < 0) {
      return missing(reason_with_code("they failed on the device", "OpenCL",
                                      error != CL_SUCCESS ? error : status));
    }
    if (status != CL_COMPLETE) return false;
    if (!time(CL_PROFILING_COMMAND_END, times.end)) return missing(reasons::no_timestamps.id());
  }
  time(CL_PROFILING_COMMAND_QUEUED, times.queued);
  time(CL_PROFILING_COMMAND_SUBMIT, times.submitted);
  time(CL_PROFILING_COMMAND_START, times.begin);
  const std::uint64_t now_ns = abi::monotonic_ns();
  const std::uint64_t host_ns = now_ns - command.enqueue_begin_ns;
  if (!times.fit_in(host_ns)) return missing(reasons::bad_timestamps.id());

  // Some drivers leave the queued time out, or read it from another clock.
  if (DeviceTimes{.begin = times.queued, .end = times.end}.fit_in(host_ns) &&
      times.queued <= times.begin) {
    clock_fit_.add(times.queued, command.enqueue_begin_ns, command.enqueue_end_ns);
  } else {
    times.queued = times.submitted = 0;
    clock_fit_.add(times.begin, command.enqueue_begin_ns,
                   std::max(command.enqueue_begin_ns, now_ns - (times.end - times.begin)));
  }
  write_snapshot(clock_fit_, queue_.clock);
  if (command.launch != 0) write_operation(queue_, command.operation, command.launch, times);
  return true;
}

void TimedQueue::collect(Collect what) {
  if (count_.load(std::memory_order_relaxed) == 0 ||
      collecting_.test_and_set(std::memory_order_acquire))
    return;
  const KeepErrno keep_errno;
  const OwnCall own_call;
  for (Command command{}; peek(command) && read(command, what); pop()) {
    driver_.release_event(command.event);
  }
  collect_at_ns_.store(abi::monotonic_ns() + kCollectPeriodNs, std::memory_order_relaxed);
  collecting_.clear(std::memory_order_release);
}

void TimedQueue::collect_all(Collect what) {
  for (TimedQueue* queue = queues.load(); queue != nullptr; queue = queue->next_)
    queue->collect(what);
}

}  // namespace lmprof::probe::gpu::opencl
