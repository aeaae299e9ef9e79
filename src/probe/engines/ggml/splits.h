// The scheduler cuts a graph into splits, one back end each. CPU and BLAS splits are timed node by
// node. Any other back end only queues its work. Unless a GPU API's collector times that, it is one
// opaque span.
#pragma once

#include "probe/engines/ggml/library.h"
#include "probe/runtime/session.h"

namespace lmprof::probe::ggml {

// Work that was handed to a device and has not been waited for.
struct QueuedWork {
  Backend* backend;  // null if there is none
  NameId backend_name;
  Id phase;
  Ticks begin;
  bool record;  // whether it needs an opaque span
};

// The frame of the hook around the scheduler's run of a graph, or null after it. The scheduler says
// when a graph changes, so its splits need not be read again for every run.
void set_scheduler_frame(const void* frame);

// The ggml whose split this thread is running, or null.
const Library* library_of_split();

// Passes the calling thread's queued work to whoever will see the wait for it.
QueuedWork take_queued_work();
void finish_queued_work(const QueuedWork& work, Ticks end);

}  // namespace lmprof::probe::ggml
