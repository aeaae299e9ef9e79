// An OpenCL command queue, with the events of the commands whose times have not been read yet. It
// reads those once they are done, and writes them as kernels and copies.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>

#include "probe/gpu/device_work.h"
#include "probe/gpu/opencl/driver.h"

namespace lmprof::probe::gpu::opencl {

struct Command {
  cl_event event;
  std::uint64_t launch;  // 0 for the marker that only reads the device's clock
  std::uint64_t enqueue_begin_ns;
  std::uint64_t enqueue_end_ns;
  Operation operation;
};

// The properties that the program asked for. It gets these back when it queries the queue.
struct Request {
  bool wants_profiling;
  bool has_list;  // the queue was created from a list of properties
  std::size_t list_size;
  std::array<cl_queue_properties, 32> list;
};

enum class Collect {
  kFinished,  // asks only for times, since some drivers flush when asked for an event's status
  kAll,       // all commands should be over, so it also looks for failed ones
};

class TimedQueue {
 public:
  // Null for a queue whose creation was not seen.
  static TimedQueue* find(cl_command_queue handle);
  static void add(cl_command_queue handle, cl_device_id device, const Driver& driver,
                  const Request& request, bool has_profiling);
  static void collect_all(Collect what);

  const Driver& driver() const { return driver_; }
  const Request& request() const { return request_; }
  bool has_profiling() const { return has_profiling_; }
  bool hides_profiling() const { return has_profiling_ && !request_.wants_profiling; }

  void retain() { references_.fetch_add(1); }
  void release();

  // Takes over a reference to the event.
  void watch(const Command& command);
  void collect(Collect what);

 private:
  void start(cl_command_queue handle, cl_device_id device);
  bool push(const Command& command);
  bool peek(Command& command);
  void pop();
  bool read(const Command& command, Collect what);

  std::atomic<cl_command_queue> handle_;
  TimedQueue* next_;
  // The program's references. 0 once it has released the queue, and -1 while the entry is being set
  // up. The handle stays until the entry is reused, because a queue's events may outlive it.
  std::atomic<int> references_;
  Driver driver_;
  Request request_;
  bool has_profiling_;
  Queue queue_;

  // Never held across a call to the driver, whose callbacks may enqueue.
  pthread_mutex_t commands_lock_;
  Command* commands_;
  std::size_t capacity_;  // a power of two
  std::size_t first_;
  std::atomic<std::size_t> count_;
  std::atomic<std::uint64_t> collect_at_ns_;

  std::atomic_flag collecting_;
  ClockFit clock_fit_;
};

}  // namespace lmprof::probe::gpu::opencl
