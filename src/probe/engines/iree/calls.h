// Knows which calls of a model's functions are under way, since the threads that run their
// dispatches don't.
#pragma once

#include <atomic>
#include <cstdint>

#include "probe/runtime/session.h"

namespace lmprof::probe::iree {

// A bit for each function whose calls have run a kernel.
using Users = std::atomic<std::uint64_t>;

// Python holds it while the call is under way.
struct Call {
  Ticks begin;
  std::uint64_t dispatches_before;
  std::uint64_t doubts_before;
  std::uint64_t gpu_work_before;
  std::uint64_t ordinal;
  Id phase;
  std::uint32_t function;
  std::uint32_t place;
};
static_assert(sizeof(Call) <= 64);

// In the phase that this thread is in. Functions are numbered from zero.
void begin_call(Call* call, std::uint32_t function);
// `began_late` says that some of its dispatches may have run before begin_call.
void end_call(const Call* call, NameId step, bool failed, bool began_late);

// The phase of a dispatch that just ran. Where several calls could have made it, it has none, and
// its time is unobserved in each.
Id place_dispatch(Users& users, Ticks begin, Ticks end);

// From now on, a call's time outside its recorded dispatches may hide others.
void report_unseen_dispatches(NameId reason);

}  // namespace lmprof::probe::iree
