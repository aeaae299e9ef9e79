// Hooks the ggml scheduler's allocation of a graph, to drop cached graph hashes and tell the
// observer.
#include "probe/engines/ggml/allocation.h"

#include "probe/engines/ggml/description.h"
#include "probe/engines/ggml/engine.h"

namespace lmprof::probe::ggml {
namespace {

void (*allocation_observer)(const void*, Graph*) = nullptr;

void on_allocate(Call& call, Scheduler*, Graph* graph) {
  IdentityCache::forget_all();
  if (allocation_observer != nullptr) allocation_observer(call.function(), graph);
}

void on_place_tensors(Call&) { IdentityCache::forget_all(); }

constexpr std::array kAllocationTable = {
    hook<on_allocate>("ggml_backend_sched_alloc_graph"),
    // There the function above is inlined where the scheduler allocates by itself.
    only_if(is_static_build, hook<on_place_tensors>("ggml_gallocr_alloc_graph")),
};

}  // namespace

constinit const HookTable kAllocationHooks = kAllocationTable;

void before_allocation(void (*observer)(const void*, Graph*)) { allocation_observer = observer; }

}  // namespace lmprof::probe::ggml
