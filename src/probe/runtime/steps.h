// Decides for --level auto on which steps ops are timed. A step is one evaluation of a batch.
//
// The first step of each size is timed. If that cost more than the session allows, the next ones of
// that size are left untouched (their ops are not timed), for longer and longer stretches.
// Meanwhile level() is kPhase in the whole process, since other threads do part of a step's work.
#pragma once

#include <cstdint>

#include "probe/runtime/session.h"

namespace lmprof::probe {

// kAlways and kNever are for an engine whose profiler can't be switched from step to step.
enum class Timing { kByCost, kAlways, kNever };

// Call it before the step's phase begins. It ends the thread's last step, if that is still open.
// Work without `tokens`, such as an encoder's, has no size, and is timed if it begins while no
// other step is open.
void begin_step(Id context, std::uint32_t tokens, Timing timing = Timing::kByCost);
void end_step();
// As end_step, but doesn't call the engine. It is for a thread that is exiting.
void abandon_step();
bool is_in_step();

// Whether a phase that begins now has its kernels recorded.
abi::PhaseDetail kernel_detail();

// What timing one op costs the program, in multiples of the cost of one stamp (see abi/ring.h).
// Measured by `scripts/bench`.
namespace op_costs {
inline constexpr std::uint64_t kGgmlNode = 10;  // with the waits of its threads
inline constexpr std::uint64_t kEngineOp = 64;  // through PyTorch's observers, or IREE's thunks
inline constexpr std::uint64_t kGpuLaunch = 128;
inline constexpr std::uint64_t kProfiledNode = 256;  // which ONNX Runtime writes as JSON
}  // namespace op_costs

// Adds to the cost of this thread's step.
void charge_step(std::uint64_t stamps);

// Registers a function that switches an engine's own callbacks off for untouched steps, and on
// again. A process has one.
void on_switching_ops(void (*tell)(bool times_ops));
bool has_switch();

// For the child of a fork.
void forget_steps();

}  // namespace lmprof::probe
