// The hooks around each run of a ggml graph. ggml's scheduler cuts a graph into splits, each of
// which runs on one back end. A graph that goes straight to a back end, or to ggml_graph_compute,
// counts as one split.
//
// CPU and BLAS splits are timed node by node. Any other back end only queues its work on a device.
// A GPU API's collector may time that. If none does, the work becomes one opaque span, which lasts
// until the program has waited for it.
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

// The copy of ggml that `function` belongs to. The reference is valid until this thread uses
// another copy.
const Library& library_of(const void* function);
// The ggml whose split this thread is running, or null.
const Library* library_of_split();

bool has_queued_work();
// Records that the calling thread's queued work is done. `wait_begin` is when the program began to
// wait for it, if it did.
void end_queued_work(Ticks wait_begin = 0);
// Hands the calling thread's queued work over to a caller that will see the wait for it, and will
// then call finish_queued_work.
QueuedWork take_queued_work();
void finish_queued_work(const QueuedWork& work, Ticks end);

}  // namespace lmprof::probe::ggml
