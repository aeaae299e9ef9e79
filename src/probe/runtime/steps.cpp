// The policy of --level auto: estimates what timing its ops cost a step (one evaluation of a
// batch), and leaves enough later steps of that size untouched (not timed) to stay within the
// allowed overhead.
#include "probe/runtime/steps.h"

#include <algorithm>
#include <array>
#include <utility>

#include "probe/runtime/atomics.h"
#include "probe/runtime/hash.h"
#include "probe/runtime/step_budget.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe {
namespace {

struct StepSize {
  Id context;
  std::uint32_t tokens;
  std::uint32_t stretch;  // the number of untouched steps between two timed ones
  std::uint32_t left;     // how many of those are still to come
  // These three are kept only for --max-overhead.
  float untouched_ns;    // the recent mean
  float last_excess_ns;  // by which the last timed step took longer than that
  float cost_ns;         // of timing that step
};

struct OpenStep {
  bool is_open;
  StepSize* size;  // null unless the step has tokens, and began while no other was open
  bool is_untouched;
  Ticks begin;
  std::uint64_t stamps;
};

// The costs of all steps together, for --max-overhead.
struct Spending {
  StepBudget budget;
  std::uint32_t costly_steps_in_a_row;
  std::uint32_t recording;        // the one that all this is of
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
  if (size.context == context && size.tokens == tokens) return size;
  size = {.context = context, .tokens = tokens, .cost_ns = spending.budget.unknown_cost_ns()};
  // One timed step may then stand for thousands, so it must not be among the first, cold ones.
  if (tokens == 1 && session().is_overhead_limited) size.left = 4;
  return size;
}

// Whether the next step of this size is to be timed. Without a limit, the budget allows all.
bool is_due(const StepSize& size) {
  if (!spending.budget.allows(size.tokens, size.cost_ns)) return false;
  const std::uint32_t asked_for = session().steps_asked_for.load(std::memory_order_relaxed);
  return std::exchange(spending.steps_asked_for, asked_for) != asked_for || size.left == 0;
}

// Decides how many steps of this size to leave untouched after a timed one. That starts at two, so
// that a short run has both kinds, and doubles until timing costs half of what is allowed. Under a
// limit few steps may be timed in all, so those are further apart from the start.
void plan_stretch(StepSize& size, float times_allowed) {
  constexpr float kLongestStretch = 1 << 16;
  const auto enough = static_cast<std::uint32_t>(std::min(kLongestStretch, 2 * times_allowed));
  const std::uint32_t least = session().is_overhead_limited ? 32 : 2;
  size.left = size.stretch =
      times_allowed > 1 ? std::min(std::max(2 * size.stretch, least), enough) : 0;
}

// An estimate by the count of ops can be far too low, as for a profiler that writes a file. But any
// one step may be slow for other reasons. So this takes the lower of the last two, and at first at
// most ten times the estimate.
float measured_cost_ns(StepSize& size, float step_ns, float estimate_ns) {
  if (size.untouched_ns == 0) return 0;
  const float excess_ns = std::max(1.0F, step_ns - size.untouched_ns);
  const float before_ns = std::exchange(size.last_excess_ns, excess_ns);
  return std::min({excess_ns, before_ns > 0 ? before_ns : 10 * estimate_ns, size.untouched_ns});
}

void count_spending(float excess_ns) {
  constexpr std::uint32_t kTooManyInARow = 128;
  spending.budget.spend(excess_ns);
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
  const bool plans = step.size != nullptr && !step.is_untouched;
  if (!plans && !header.is_overhead_limited) return;
  const float step_ns =
      static_cast<float>(now() - step.begin) * 1e6F / static_cast<float>(header.ticks_per_ms);
  const float allowed_ns = header.ops_overhead.load(std::memory_order_relaxed) * step_ns;
  float cost_ns = static_cast<float>(step.stamps) * header.stamp_ns;
  if (header.is_overhead_limited) {
    if (plans) {
      cost_ns = std::max(cost_ns, measured_cost_ns(*step.size, step_ns, cost_ns));
      step.size->cost_ns = cost_ns;
      spending.budget.note_timed(step.size->tokens, cost_ns);
    } else if (step.size != nullptr) {
      float& mean_ns = step.size->untouched_ns;
      mean_ns += (step_ns - mean_ns) / (mean_ns > 0 ? 4.0F : 1.0F);
    }
    count_spending(cost_ns - allowed_ns);
  }
  if (plans) plan_stretch(*step.size, cost_ns / allowed_ns);
}

}  // namespace

[[gnu::hot]] void begin_step(Id context, std::uint32_t tokens, Timing timing) {
  if (session().ops_overhead <= 0 || session().level != Level::kKernel) return;
  const SpinLock lock(steps_lock);
  close_step();
  // An earlier `record --pid` may have left a debt.
  if (spending.recording != own_recording()) [[unlikely]] {
    spending = {.recording = own_recording()};
    step_sizes = {};
  }
  this_step = {.is_open = true, .begin = now()};
  // Steps that overlap are all timed, or all untouched.
  if (open_steps++ > 0) return;
  StepSize& size = size_of(context, tokens);
  const bool is_untouched =
      timing == Timing::kByCost ? tokens > 0 && !is_due(size) : timing == Timing::kNever;
  if (is_untouched && size.left > 0) --size.left;
  if (tokens > 0) this_step.size = &size;
  this_step.is_untouched = is_untouched;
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
  step_sizes = {};
  set_untouched(false);
}

}  // namespace lmprof::probe
