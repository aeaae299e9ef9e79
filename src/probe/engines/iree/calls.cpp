// Keeps a table of the calls to IREE models that are under way, and works out which of them made
// each dispatch.
#include "probe/engines/iree/calls.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <span>

#include "probe/runtime/atomics.h"
#include "probe/runtime/origin.h"
#include "probe/runtime/steps.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::iree {
namespace {

constexpr std::uint32_t kMaxCalls = 256;
constexpr std::uint32_t kMaxFunctions = 64;

constinit StaticName no_dispatches{
    "IREE ran it on a device or in a kind of executable that lmprof can't look into"};
constinit StaticName in_doubt{"IREE ran dispatches that several calls under way could have made"};
constinit StaticName busy{"a dispatch of another call"};
constinit StaticName too_many_calls{"more than 256 of IREE's calls were under way at once"};

struct alignas(8) OpenCall {
  Id phase;  // 0 if the entry is free
  std::uint32_t function;
};

std::array<std::atomic<OpenCall>, kMaxCalls> open_calls;
std::atomic<std::uint32_t> places_used = 0;
std::atomic<std::uint32_t> calls_without_place = 0;
// A bit for each function that was followed through one whole call, so that all its kernels are
// known.
std::atomic<std::uint64_t> known_functions = 0;
std::atomic<std::uint64_t> calls_begun = 0;
std::atomic<std::uint64_t> dispatches = 0;
std::atomic<std::uint64_t> doubts = 0;
std::atomic<NameId> why_unseen = 0;

// Functions beyond the first 64 have no bit, so their kernels never count as known.
std::uint64_t bit_of(std::uint32_t function) {
  return function < kMaxFunctions ? std::uint64_t{1} << function : 0;
}

void forget_calls() {
  for (auto& call : open_calls) call.store({});
  calls_without_place = 0;
}

std::uint32_t take_place(OpenCall call) {
  static constinit std::atomic_flag follows_forks;
  if (!follows_forks.test_and_set()) pthread_atfork(nullptr, nullptr, forget_calls);
  for (std::uint32_t place = 0; place < kMaxCalls; ++place) {
    if (OpenCall free{}; !open_calls[place].compare_exchange_strong(free, call)) continue;
    raise_to(places_used, place + 1);
    return place;
  }
  ++calls_without_place;
  return kMaxCalls;
}

void write_span(abi::SpanKind kind, NameId name, Id phase, Ticks begin, Ticks end) {
  emit(abi::Priority::kDescription, end, abi::SpanRecord{begin, end, phase, name, kind});
}

// A number that changes whenever timed work is handed to a GPU, even if IREE does that on a thread
// of its own.
std::uint64_t gpu_work() { return timed_operations() + session().last_launch.load(); }

NameId why_unobserved(const Call& call, bool failed) {
  if (call.place == kMaxCalls) return too_many_calls.id();
  if (gpu_work() != call.gpu_work_before) return 0;
  if (const NameId reason = why_unseen.load()) return reason;
  return !failed && dispatches.load() == call.dispatches_before ? no_dispatches.id() : 0;
}

void warn_of_shared_gpu(const Call& call) {
  static constinit std::atomic_flag noted;
  if (calls_begun.load() != call.ordinal && gpu_work() != call.gpu_work_before &&
      !noted.test_and_set()) {
    remark(
        "Several threads called IREE at once. On Vulkan, a kernel may then be shown in another "
        "thread's phase, or in none.");
  }
}

}  // namespace

void begin_call(Call* call, std::uint32_t function) {
  const Id phase = current_origin().phase;
  *call = {.begin = now(),
           .dispatches_before = dispatches.load(),
           .doubts_before = doubts.load(),
           .gpu_work_before = gpu_work(),
           .ordinal = ++calls_begun,
           .phase = phase,
           .function = function,
           .place = phase != 0 ? take_place({phase, function}) : 0};
}

void end_call(const Call* call, NameId step, bool failed, bool began_late) {
  if (call->phase == 0) return;
  const Ticks end = now();
  if (call->place == kMaxCalls) {
    --calls_without_place;
  } else {
    open_calls[call->place].store({});
  }
  write_span(abi::SpanKind::kStep, step, call->phase, call->begin, end);
  if (level() != Level::kKernel) return;
  charge_step((dispatches.load() - call->dispatches_before) * op_costs::kEngineOp);
  warn_of_shared_gpu(*call);
  if (const NameId reason = why_unobserved(*call, failed)) {
    write_span(abi::SpanKind::kUnobserved, reason, call->phase, call->begin, end);
  } else if (!failed && !began_late && doubts.load() == call->doubts_before) {
    known_functions |= bit_of(call->function);
  }
}

Id place_dispatch(Users& users, Ticks begin, Ticks end) {
  dispatches.fetch_add(1, std::memory_order_relaxed);
  std::array<OpenCall, kMaxCalls> storage;  // NOLINT(*-member-init): filled as far as it is read
  std::size_t count = 0;
  for (const auto& place : std::span(open_calls).first(places_used.load())) {
    if (const OpenCall call = place.load(); call.phase != 0) storage[count++] = call;
  }
  std::span<OpenCall> calls(storage.data(), count);
  // No call is under way that Python reported, as in a direct VmContext.invoke or while a module is
  // initialised.
  if (calls.empty()) return latest_phase();

  // Narrows `calls` to those that pass the test, unless none does. Gives the calls that it removed.
  const auto keep_if_any = [&](auto is_likely) {
    const auto rest = std::ranges::partition(calls, is_likely);
    if (rest.size() == calls.size()) return std::span<OpenCall>();
    calls = calls.first(calls.size() - rest.size());
    return std::span<OpenCall>(rest);
  };
  if (calls.size() > 1) {
    // The local-sync driver dispatches on the caller's thread.
    keep_if_any([own = current_origin().phase](OpenCall call) { return call.phase == own; });
    const std::uint64_t ruled_out = known_functions.load() & ~users.load();
    const auto could_be = [&](OpenCall call) { return (bit_of(call.function) & ruled_out) == 0; };
    // A call that is ruled out was waiting for the shared worker threads meanwhile. That is written
    // as a wait, so that it doesn't count as host work.
    for (const OpenCall other : keep_if_any(could_be))
      write_span(abi::SpanKind::kDeviceWait, busy.id(), other.phase, begin, end);
  }
  if (calls.size() == 1 && calls_without_place.load() == 0) {
    if (const std::uint64_t bit = bit_of(calls[0].function); (users.load() & bit) != bit)
      users |= bit;
    return calls[0].phase;
  }
  ++doubts;
  for (const OpenCall call : calls)
    write_span(abi::SpanKind::kUnobserved, in_doubt.id(), call.phase, begin, end);
  return 0;
}

void report_unseen_dispatches(NameId reason) { why_unseen = reason; }

}  // namespace lmprof::probe::iree
