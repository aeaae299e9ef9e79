// The hooks that time each node and barrier wait of ggml's CPU back end, on every thread. This is
// the hot path.
#include "probe/engines/ggml/engine.h"
#include "probe/engines/ggml/experts.h"
#include "probe/engines/ggml/lanes.h"
#include "probe/hooks/quick_hook.h"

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

// Marks the start of a node. ggml_compute_forward itself is inlined and can't be hooked. But it
// passes each node to ggml_cpu_extra_compute_forward, and the first of a fused pair to another
// function. Both of those have import slots.
struct OnNode {
  [[gnu::always_inline]] static bool at_once(const void*, const void* node) {
    const auto* tensor = static_cast<const Tensor*>(node);
    return this_lane.is_recording() && tensor->op != experts_op.load(std::memory_order_relaxed) &&
           this_lane.start_node_at_once(tensor);
  }

  [[gnu::always_inline]] static Results around(auto run, const void* params, const void* node) {
    Lane& lane = this_lane;
    if (lane.is_recording()) [[likely]] {
      const auto* tensor = static_cast<const Tensor*>(node);
      lane.start_node(tensor);
      if (tensor->op == experts_op.load(std::memory_order_relaxed) &&
          static_cast<const ComputeParams*>(params)->thread == 0) [[unlikely]] {
        write_chosen_experts(*tensor, lane.phase());
      }
    } else {
      join_run(lane, *static_cast<const ComputeParams*>(params), static_cast<const Tensor*>(node));
    }
    return run();
  }
};

// A separate type, so that this hook gets its own set of thunks for the copies of ggml.
struct OnFusedPair : OnNode {};

struct OnBarrier {
  [[gnu::always_inline]] static bool at_once(const void*, const void*) {
    return this_lane.time_wait_at_once();
  }

  [[gnu::always_inline]] static Results around(auto run, const void*, const void*) {
    Lane& lane = this_lane;
    if (!lane.times_waits()) return run();
    lane.begin_wait();
    const Results results = run();
    lane.end_wait();
    return results;
  }
};

struct OnGccsBarrier : OnBarrier {};
struct OnClangsBarrier : OnBarrier {};

constexpr Hook own_barrier_hook() {
  Hook made =
      only_if([] { return !has_inlined_openmp_barrier(); }, quick_hook<OnBarrier>("ggml_barrier"));
  made.is_optional = true;  // the waits are then unknown
  return made;
}

constexpr std::array kCpuNodeTable = {
    quick_hook<OnNode>("ggml_cpu_extra_compute_forward"),
    // Alone, this hook would take all the nodes between two norms for one kernel.
    only_with("ggml_cpu_extra_compute_forward",
              quick_hook<OnFusedPair>("ggml_compute_forward_rms_norm_mul_fused")),
    own_barrier_hook(),
    only_if(has_inlined_openmp_barrier, quick_hook<OnGccsBarrier>("GOMP_barrier")),
    only_if(has_inlined_openmp_barrier, quick_hook<OnClangsBarrier>("__kmpc_barrier")),
};

}  // namespace

constinit const HookTable kCpuNodeHooks = kCpuNodeTable;

}  // namespace lmprof::probe::ggml
