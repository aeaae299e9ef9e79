// Finds out when an asynchronous inference was done. GenAI runs the program's streamer meanwhile,
// and may come to wait for the inference much later.
#pragma once

#include <atomic>

#include "probe/engines/openvino/runtime.h"
#include "probe/runtime/session.h"

namespace lmprof::probe::openvino {

// Zeroed memory is a valid object. It must outlast the request.
class StepEnd {
 public:
  // Has the request say when it is done, on any device. A request has room for one callback, so
  // call this only for one that has just been made.
  void listen_to(Request& request);

  void begin(const Request& request, bool is_async);
  void end();
  // 0 if the inference is still running, or its end was not seen.
  Ticks time(Request& request) const;
  // The same without calling OpenVINO, for a request that may be gone.
  Ticks reported_time() const { return reported_.load(std::memory_order_acquire); }

  // Call it when the CPU plugin asks whether a request was cancelled. It does so last when all
  // nodes have run, which stands in for the end of a request that has no callback of the probe's.
  static void see_progress(const void* request);

 private:
  std::atomic<Ticks> reported_;
  std::atomic<Ticks> progressed_;
  const void* watched_;
  bool has_callback_;
};

}  // namespace lmprof::probe::openvino
