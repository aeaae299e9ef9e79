// The policy of --level auto: estimates what timing its ops cost a step (one evaluation of a
// batch), and leaves enough later steps of that size untouched (not timed) to stay within the
// allowed overhead.
#include "probe/runtime/steps.h"

#include <algorithm>
#include <array>
#include <utility>

#include "probe/runtime/atomics.h"
#include "probe/runtime/hash.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe {
namespace {

struct StepSize {
  Id context;
  std::uint32_t tokens;
  std::uint32_t stretch;  // the number of untouched steps between two timed ones
  std::uint32_t left;     // how many of those are still to come
  bool was_timed;
};

struct OpenStep {
  bool is_open;
  StepSize* measures;  // null unless the step is timed, and began while no other was open
  Ticks begin;
  std::uint64_t stamps;
};

// The costs of all steps together, for --max-overhead.
struct Spending {
  float debt_ns;  // what timing has cost beyond the allowed share
  std::uint32_t sizes_timed;
  std::uint32_t costly_steps_in_a_row;
  std::uint32_t steps_asked_for;  // the last that was seen of the session's count
};

// It guards the next four, and is taken only as a step begins or ends.
constinit std::atomic_flag steps_lock;
constinit std::array<StepSize, 256> step_sizes{};
std::uint32_t open_steps = 0;
bool engine_told_untouched = false;
constinit Spending spending{};
std::atomic<void (*)(bool)> tell_engine = nullptr;
thread_local constinit OpenStep this_step{};

// Sets the flag without telling the engine, which switch_ops does when the next step begins.
void set_untouched(bool is_untouched) {
  detail::own_untouched.store(is_untouched, std::memory_order_relaxed);
}

void switch_ops(bool is_untouched) {
  set_untouched(is_untouched);
  const auto tell = tell_engine.load();
  if (tell != nullptr && std::exchange(engine_told_untouched, is_untouched) != is_untouched)
    tell(!is_untouched);
}

StepSize& size_of(Id context, std::uint32_t tokens) {
  StepSize& size = step_sizes[mix(mix(1, context), tokens) % step_sizes.size()];
  if (size.context != context || size.tokens != tokens) size = {context, tokens};
  return size;
}

// Whether the next step of this size is to be timed. A server's prompts may each have a new size,
// so under a limit only the first few sizes are timed whatever they cost.
bool is_due(const StepSize& size) {
  constexpr std::uint32_t kFreeSizes = 4;
  const bool can_afford = !session().is_overhead_limited || spending.debt_ns == 0;
  const std::uint32_t asked_for = session().steps_asked_for.load(std::memory_order_relaxed);
  if (can_afford && std::exchange(spending.steps_asked_for, asked_for) != asked_for) return true;
  return size.was_timed ? size.left == 0 : can_afford || spending.sizes_timed < kFreeSizes;
}

// Decides how many steps of this size to leave untouched after a timed one. That starts at two, so
// that a short run has both kinds, and grows until timing costs half of what is allowed. It doubles
// where 1% is allowed, and grows faster where less is.
void plan_stretch(StepSize& size, float cost, float allowed) {
  constexpr float kLongestStretch = 1 << 16;
  const float enough = std::min(kLongestStretch, 2 * cost / allowed);
  const float grown = static_cast<float>(size.stretch) * std::max(2.0F, 0.02F / allowed);
  size.left = size.stretch =
      cost > allowed ? static_cast<std::uint32_t>(std::min(std::max(grown, 2.0F), enough)) : 0;
  if (!std::exchange(size.was_timed, true)) ++spending.sizes_timed;
}

void count_spending(float excess_ns) {
  constexpr std::uint32_t kTooManyInARow = 128;
  spending.debt_ns = std::max(0.0F, spending.debt_ns + excess_ns);
  if (spending.costly_steps_in_a_row == kTooManyInARow) return;
  spending.costly_steps_in_a_row = excess_ns > 0 ? spending.costly_steps_in_a_row + 1 : 0;
  if (spending.costly_steps_in_a_row < kTooManyInARow) return;
  remark(
      "Timing ops cost more than --max-overhead allows, in steps that can't be skipped: those "
      "without tokens, or that overlap. --level phase times no op.");
}

[[gnu::hot]] void close_step() {
  const OpenStep step = std::exchange(this_step, {});
  if (!step.is_open) return;
  --open_steps;
  const abi::SessionHeader& header = session();
  if (step.measures == nullptr && !header.is_overhead_limited) return;
  const float allowed = header.ops_overhead.load(std::memory_order_relaxed);
  const float step_ns =
      static_cast<float>(now() - step.begin) * 1e6F / static_cast<float>(header.ticks_per_ms);
  const float cost_ns = static_cast<float>(step.stamps) * header.stamp_ns;
  if (step.measures != nullptr) plan_stretch(*step.measures, cost_ns / step_ns, allowed);
  if (header.is_overhead_limited) count_spending(cost_ns - allowed * step_ns);
}

}  // namespace

[[gnu::hot]] void begin_step(Id context, std::uint32_t tokens, Timing timing) {
  if (session().ops_overhead <= 0 || session().level != Level::kKernel) return;
  const SpinLock lock(steps_lock);
  close_step();
  this_step = {.is_open = true, .begin = now()};
  // Steps that overlap are all timed, or all untouched.
  if (open_steps++ > 0) return;
  StepSize& size = size_of(context, tokens);
  const bool is_untouched =
      timing == Timing::kByCost ? tokens > 0 && !is_due(size) : timing == Timing::kNever;
  if (is_untouched && size.left > 0) --size.left;
  if (!is_untouched && tokens > 0) this_step.measures = &size;
  switch_ops(is_untouched);
}

[[gnu::hot]] void end_step() {
  if (!this_step.is_open) return;
  const SpinLock lock(steps_lock);
  close_step();
  if (open_steps == 0) switch_ops(false);
}

void abandon_step() {
  if (!this_step.is_open) return;
  const SpinLock lock(steps_lock);
  close_step();
  if (open_steps == 0) set_untouched(false);
}

bool is_in_step() { return this_step.is_open; }

abi::PhaseDetail kernel_detail() {
  return std::min(level(), session().hooks) == Level::kKernel ? abi::PhaseDetail::kKernels
                                                              : abi::PhaseDetail::kKernelsLeftOut;
}

void charge_step(std::uint64_t stamps) { this_step.stamps += stamps; }

void on_switching_ops(void (*tell)(bool)) { tell_engine = tell; }
bool has_switch() { return tell_engine.load() != nullptr; }

void forget_steps() {
  steps_lock.clear();
  this_step = {};
  open_steps = 0;
  spending = {};
  set_untouched(false);
}

}  // namespace lmprof::probe
