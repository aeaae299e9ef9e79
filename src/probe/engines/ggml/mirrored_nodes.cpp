// Reports the CPU back end's nodes to the external profiler that `record --emit` selects. These
// hooks wrap the normal ones, and are installed only with --emit, so that the hot path needs no
// test for it.
#include <utility>

#include "probe/engines/ggml/engine.h"
#include "probe/engines/ggml/splits.h"
#include "probe/runtime/mirror.h"
#include "probe/runtime/names.h"

namespace lmprof::probe::ggml {
namespace {

thread_local constinit bool is_in_node = false;

void end_node() {
  if (std::exchange(is_in_node, false)) mirror->pop();
}

// Reports nodes only on the thread that started the run, since a worker can't tell when its last
// node ends.
void on_node(Call&, const ComputeParams*, const Tensor* node) {
  const Library* library = library_of_split();
  if (library == nullptr || !library->layout_is_known()) return;
  end_node();
  is_in_node = true;
  mirror->push(intern(library->op_name(*node)));
}

void on_graph(Call& call) {
  call.run();
  end_node();
}

bool is_mirroring() { return mirror != nullptr && session().hooks == Level::kKernel; }

constexpr auto kMirroredNodeTable = [] {
  std::array hooks = {
      outer_hook<on_node>("ggml_cpu_extra_compute_forward"),
      outer_hook<on_node>("ggml_compute_forward_rms_norm_mul_fused"),
      outer_hook<on_graph>("ggml_graph_compute"),
      outer_hook<on_graph>("ggml_backend_graph_compute_async"),
  };
  for (Hook& each : hooks) each.is_wanted = is_mirroring;
  return hooks;
}();

}  // namespace

constinit const HookTable kMirroredNodeHooks = kMirroredNodeTable;

}  // namespace lmprof::probe::ggml
