// Follows the work that was submitted to a Vulkan device's queues until it is done, then reads its
// timestamps and writes its kernels.
//
// Work counts as done only when one of the program's own calls shows it, such as a wait for a
// fence. Polling the queries instead could give the results of their previous use.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <string>

#include "probe/gpu/vulkan/queue_clock.h"
#include "probe/gpu/vulkan/recording.h"

namespace lmprof::probe::gpu::vulkan {

struct Run {
  std::shared_ptr<Recording> recording;
  std::uint64_t number = 0;
};

struct Signal {
  VkSemaphore semaphore;
  std::uint64_t value;
};

// One call of vkQueueSubmit or vkQueueSubmit2.
struct Submission {
  std::vector<Run> runs;
  VkFence fence = VK_NULL_HANDLE;
  std::vector<Signal> signals;  // only those that come after all of its work
  std::vector<Signal> waits;
  bool may_wait_for_host = false;
  std::uint64_t launch = 0;
  Origin origin{};
  std::uint64_t submitted_ns = 0;

  int failed_reads = 0;
};

class Submissions {
 public:
  // `reading_waits` says that reading a query waits for the whole device, as it does on Mesa's
  // software driver.
  Submissions(VkDevice device, const Calls& calls, NameId device_name, bool reading_waits)
      : device_(device), calls_(&calls), device_name_(device_name), reading_waits_(reading_waits) {}

  void add_queue(VkQueue handle, std::string name, const QueueClock& clock);

  // Call it before the driver gets the submission. Reads the earlier times that it would overwrite.
  void prepare(VkQueue handle, Submission& submission);
  // After `prepare`, call `add` if the driver accepted the submission, or else `abandon`.
  void add(VkQueue handle, Submission submission);
  void abandon(const Submission& submission);

  void forget_semaphore(VkSemaphore semaphore);
  void on_fence(VkFence fence);
  void on_semaphore(const Signal& reached);
  // The queue has finished all its work. A null `handle` stands for all queues.
  void on_idle(VkQueue handle);
  // The program resets or frees a command buffer, which it may only do once the buffer's work is
  // done.
  void on_retired(const Recording& recording);
  void on_device_lost();
  void on_exit();

 private:
  struct TimedQueue {
    std::string name;
    QueueClock clock;
    Queue announced{};
    std::deque<Submission> pending;
    std::size_t done = 0;  // how many at the start of `pending` are known to be done
  };

  bool mark_done(auto is_done);
  bool is_idle() const;
  void read_if_due();
  bool reading_may_hang() const;
  void read_done();
  bool read(TimedQueue& queue, Submission& submission);
  bool read(TimedQueue& queue, const Submission& submission, const Run& run);
  void give_up(const Submission& submission, Run& run, NameId reason);

  VkDevice device_;
  const Calls* calls_;
  NameId device_name_;
  bool reading_waits_;

  std::mutex lock_;
  std::map<VkQueue, TimedQueue> queues_;
  // The value that each timeline semaphore reaches without the host's help.
  std::map<VkSemaphore, std::uint64_t> promised_;
  int being_submitted_that_may_wait_ = 0;
  std::uint64_t runs_ = 0;
  std::uint64_t read_at_ns_ = 0;
  std::vector<std::uint64_t> ticks_;
};

}  // namespace lmprof::probe::gpu::vulkan
