// The scheduler cuts a graph into splits, one back end each. CPU and BLAS splits are timed node by
// node. Any other back end only queues its work. Unless a GPU API's collector times that, it is one
// opaque span. A graph that is handed straight to a back end, or to the CPU's own function, is one
// split.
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

// The scheduler that last ran a graph on this thread, or null if none has since the last call.
const Scheduler* take_last_scheduler();

// The ggml of `function`, until this thread meets another.
const Library& library_of(const void* function);
// The ggml whose split this thread is running, or null.
const Library* library_of_split();

bool has_queued_work();
// Takes the calling thread's queued work for done. `wait_begin` is when the program began to wait
// for it, if it did.
void end_queued_work(Ticks wait_begin = 0);
// Passes the calling thread's queued work to whoever will see the wait for it.
QueuedWork take_queued_work();
void finish_queued_work(const QueuedWork& work, Ticks end);

}  // namespace lmprof::probe::ggml
