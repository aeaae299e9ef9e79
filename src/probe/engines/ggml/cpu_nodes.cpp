// The hooks that run for every node on the CPU back end, on every thread. This is the hot path.
#include "probe/engines/ggml/engine.h"
#include "probe/engines/ggml/lanes.h"

namespace lmprof::probe::ggml {
namespace {

[[gnu::noinline]] void join_run(Lane& lane, const ComputeParams& params, const Tensor* node) {
  if (lane.in_run()) return;
  const Run* run = find_run(node);
  if (run == nullptr || params.thread < 0 || params.thread >= params.threads) return;
  lane.join(*run, static_cast<std::uint32_t>(params.thread),
            static_cast<std::uint32_t>(params.threads));
  if (lane.is_recording()) lane.start_node(node);
}

// ggml_compute_forward is inlined, but it offers each node, or the first of a fused pair, to a
// function that has a slot.
[[gnu::always_inline]] inline void on_node(Call&, const ComputeParams* params, const Tensor* node) {
  Lane& lane = this_lane;
  if (lane.is_recording()) [[likely]] {
    lane.start_node(node);
  } else {
    join_run(lane, *params, node);
  }
}

[[gnu::always_inline]] inline void on_barrier(Call& call) {
  Lane& lane = this_lane;
  if (!lane.times_waits()) return;
  const Ticks begin = now();
  call.run();
  lane.end_wait(begin);
}

constexpr std::array kHooks = {
    hook<on_node>("ggml_cpu_extra_compute_forward", Level::kKernel),
    hook<on_node>("ggml_compute_forward_rms_norm_mul_fused", Level::kKernel),
    hook<on_barrier>("ggml_barrier", Level::kKernel),
};

}  // namespace

constinit const HookTable kCpuNodeHooks = kHooks;

}  // namespace lmprof::probe::ggml
