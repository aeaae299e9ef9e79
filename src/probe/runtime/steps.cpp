// The policy of --level auto: estimates what timing its ops cost a step (one evaluation of a
// batch), and leaves enough later steps of that size untouched (not timed) to stay within the
// allowed overhead.
#include "probe/runtime/steps.h"

#include <algorithm>
#include <array>
#include <utility>

#include "probe/runtime/atomics.h"
#include "probe/runtime/hash.h"

namespace lmprof::probe {
namespace {

struct StepSize {
  Id context;
  std::uint32_t tokens;
  std::uint32_t stretch;  // the number of untouched steps between two timed ones
  std::uint32_t left;     // how many of those are still to come
};

struct OpenStep {
  bool is_open;
  StepSize* measures;  // null unless the step is timed, and began while no other was open
  Ticks begin;
  std::uint64_t stamps;
};

constinit std::atomic_flag
    steps_lock;  // guards the next three, and is taken only as a step begins or ends
constinit std::array<StepSize, 256> step_sizes{};
std::uint32_t open_steps = 0;
bool engine_told_untouched = false;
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

// Decides how many steps of this size to leave untouched after a timed one. That starts at two, so
// that a short run has both kinds, and doubles until timing costs half of what is allowed.
void plan_stretch(StepSize& size, const OpenStep& step) {
  constexpr float kLongestStretch = 128;
  const abi::SessionHeader& header = session();
  const float step_ns =
      static_cast<float>(now() - step.begin) * 1e6F / static_cast<float>(header.ticks_per_ms);
  const float times_allowed =
      static_cast<float>(step.stamps) * header.stamp_ns / (step_ns * header.max_overhead);
  const auto enough = static_cast<std::uint32_t>(std::min(kLongestStretch, 2 * times_allowed));
  size.left = size.stretch =
      times_allowed > 1 ? std::min(std::max(2 * size.stretch, 2U), enough) : 0;
}

void close_step() {
  const OpenStep step = std::exchange(this_step, {});
  if (step.measures != nullptr) plan_stretch(*step.measures, step);
  if (step.is_open) --open_steps;
}

}  // namespace

void begin_step(Id context, std::uint32_t tokens, Timing timing) {
  if (session().max_overhead <= 0 || session().level != Level::kKernel) return;
  const SpinLock lock(steps_lock);
  close_step();
  this_step = {.is_open = true, .begin = now()};
  // Steps that overlap are all timed, or all untouched.
  if (open_steps++ > 0) return;
  StepSize& size = size_of(context, tokens);
  const bool is_untouched = timing == Timing::kByCost ? size.left > 0 : timing == Timing::kNever;
  if (is_untouched && size.left > 0) --size.left;
  if (!is_untouched && tokens > 0) this_step.measures = &size;
  switch_ops(is_untouched);
}

void end_step() {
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
  set_untouched(false);
}

}  // namespace lmprof::probe
