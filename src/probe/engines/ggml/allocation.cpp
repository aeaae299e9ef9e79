#include "probe/engines/ggml/allocation.h"

#include "probe/engines/ggml/description.h"
#include "probe/engines/ggml/engine.h"

namespace lmprof::probe::ggml {
namespace {

void (*allocation_observer)(const void*, Graph*) = nullptr;

bool on_allocate(bool (*real)(Scheduler*, Graph*), Scheduler* scheduler, Graph* graph) {
  IdentityCache::forget_all();
  if (allocation_observer != nullptr)
    allocation_observer(reinterpret_cast<const void*>(real), graph);
  return real(scheduler, graph);
}

constexpr std::array kHooks = {hook<on_allocate>("ggml_backend_sched_alloc_graph")};

}  // namespace

constinit const HookTable kAllocationHooks = kHooks;

void before_allocation(void (*observer)(const void*, Graph*)) { allocation_observer = observer; }

}  // namespace lmprof::probe::ggml
