// Finds the phase that each of IREE's dispatches belongs to. Python reports when a call of a
// model's function begins and ends. The dispatches run on worker threads that don't know their
// caller, so they are matched with the calls that are under way.
#pragma once

#include <atomic>
#include <cstdint>

#include "probe/runtime/session.h"

namespace lmprof::probe::iree {

// For one kernel: a bit for each of the model's functions that has been seen to run it.
using Users = std::atomic<std::uint64_t>;

// The state of one call. Python holds it in a buffer while the call is under way.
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

// Begins a call, in the phase that this thread is in. Functions are numbered from zero.
void begin_call(Call* call, std::uint32_t function);
// Ends a call. `began_late` says that some of its dispatches may have run before begin_call.
void end_call(const Call* call, NameId step, bool failed, bool began_late);

// The phase of a dispatch that just ran. If several calls could have made it, this gives 0, and
// marks the dispatch's time as unobserved in each of them.
Id place_dispatch(Users& users, Ticks begin, Ticks end);

// Says that some dispatches can't be seen, and why. From now on, each call's time outside its
// recorded dispatches counts as unobserved.
void report_unseen_dispatches(NameId reason);

}  // namespace lmprof::probe::iree
