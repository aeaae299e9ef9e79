// Hooks the nodes of each graph once its plan is final, and follows their runs.
//
// The interpreter has no call to hook for a run. But each node holds its own pointer to its kernel,
// and the memory planner is shown them all before the first run.
#include <algorithm>
#include <atomic>
#include <cstddef>
#include <span>
#include <string_view>

#include "probe/engines/litert/library.h"
#include "probe/engines/litert/nodes.h"
#include "probe/engines/litert/steps.h"
#include "probe/engines/litert/xnnpack.h"
#include "probe/hooks/patcher.h"
#include "probe/hooks/stubs.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::litert {
namespace {

constinit std::atomic<const GraphView::Methods*> view_methods = nullptr;
thread_local constinit Ticks time_in_nodes = 0;  // with nested nodes counted once

void read_graph(KnownGraph& known) {
  const Context& graph = *known.context;
  const GraphView view{view_methods.load(), graph.subgraph};
  known.first = view.methods->node(&view, 0);
  known.last = view.methods->node(&view, view.methods->plan_length(&view) - 1);
  known.positions = known.tokens = -1;
  for (const Tensor& tensor : std::span(graph.tensors, graph.tensor_count)) {
    const std::string_view name = tensor.name();
    if (name == "input_pos" || name == "positions") known.positions = &tensor - graph.tensors;
    if (name == "tokens" || name == "token_ids") known.tokens = &tensor - graph.tensors;
    known.gives_logits |= name == "logits";
  }
}

std::span<const std::int32_t> numbers_in(const Context& graph, std::ptrdiff_t index) {
  if (index < 0) return {};
  const Tensor& tensor = graph.tensors[index];
  if (tensor.type != Tensor::kInt32 || tensor.data == nullptr ||
      tensor.allocation == Tensor::kOnDevice)
    return {};
  return {static_cast<const std::int32_t*>(tensor.data), tensor.bytes / sizeof(std::int32_t)};
}

// A graph without positions, such as one that only looks up embeddings, is no run of the model.
void tell_of_run(Model& model, const KnownGraph& known) {
  const Context& graph = *known.context;
  if (known.positions < 0) return;
  if (known.gives_logits) describe(model, graph);
  Run run{.length = static_cast<std::uint32_t>(graph.tensors[known.positions].elements()),
          .gives_logits = known.gives_logits};
  if (!model.is_on_device) {
    run.positions = numbers_in(graph, known.positions);
    run.tokens = numbers_in(graph, known.tokens);
  }
  begin_run(run);
}

bool describe_itself(const Context& graph, KnownNode& known, GraphCache& cache) {
  known.itself = cache.add_op();
  if (known.itself == nullptr) return false;
  const Registration& registration = registration_of(*known.node);
  const std::string_view op = op_of(registration);
  known.itself->op = intern(op);
  if (registration.code != Registration::kDelegate) {
    known.backend = intern("CPU");
    describe_node(graph, *known.node, *known.itself);
  } else if (op == kXnnpackDelegate) {
    known.backend = intern("XNNPACK");
  } else {
    known.backend = known.itself->op;
    known.device = running_model()->is_on_device ? known.backend : 0;
  }
  return true;
}

// Gives the node's status.
int run_timed(Call& call, Context& graph, const Node& node, GraphCache& cache, bool looks_inside) {
  KnownNode* known = cache.entry_for(node);
  if (known == nullptr || (known->itself == nullptr && !describe_itself(graph, *known, cache))) {
    count_lost_kernels(1);
    return call.run<int>();
  }
  const Id phase = engine_phase();
  const Ticks before = time_in_nodes;
  const Ticks begin = now();
  int status = 0;
  bool is_written = false;
  if (looks_inside) {
    XnnpackRun inside(graph, *known, cache);
    status = call.run<int>();
    is_written = inside.write_ops(phase, begin);
  } else {
    status = call.run<int>();
  }
  const Ticks end = now();
  if (!is_written) write_op(*known->itself, *known, {phase, begin, end, time_in_nodes - before});
  time_in_nodes = before + (end - begin);
  return status;
}

void run_node(Call& call, Context& graph, const Node& node, bool looks_inside) {
  Model* model = running_model();
  if (model == nullptr && has_unknown_executors() && level() != Level::kOff)
    model = last_loaded_model();
  KnownGraph* known = model != nullptr ? model->graphs.entry_for(graph) : nullptr;
  if (known == nullptr) return;
  if (known->first == nullptr) read_graph(*known);
  const KnownGraph whole = *known;
  if (&node == whole.first) tell_of_run(*model, whole);
  if (running_model() == nullptr) return;
  const bool ends_run = &node == whole.last && whole.positions >= 0;
  if (level() == Level::kKernel) {
    const int status = run_timed(call, graph, node, model->graphs, looks_inside);
    if (ends_run || status != 0) end_run(status != 0);
  } else if (ends_run) {
    end_run(call.run<int>() != 0);
  }
}

void on_node(Call& call, Context* graph, const Node* node) { run_node(call, *graph, *node, false); }

void on_xnnpack_node(Call& call, Context* graph, const Node* node) {
  run_node(call, *graph, *node, true);
}

void on_plugins_node(Call& call, void* /*data*/, Context* graph, const Node* node) {
  run_node(call, *graph, *node, false);
}

constexpr Hook kNodeHook = hook<on_node>("invoke");
constexpr Hook kXnnpackNodeHook = hook<on_xnnpack_node>("invoke");
constexpr Hook kPluginsNodeHook = hook<on_plugins_node>("invoke_with_data");

// A node that was inlined from another graph may have its hook already.
void wrap(void*& function, const Hook& hook) {
  if (function != nullptr && hooked_by_stub(function).hook == nullptr)
    function = own_thunk_for(hook, function);
}

// Looks in the subgraph for a struct that points back to it and to its tensors, as a Context does.
// Then checks the sizes of a tensor and a node, each of which the next thing in its list shows.
bool has_known_layout(const GraphView& view) {
  constexpr std::size_t kFirstWords = 16;
  const GraphView::Methods& methods = *view.methods;
  const Tensor* tensors = methods.tensors(&view);
  const auto is_context = [&](void* const& word) {
    const auto* context = reinterpret_cast<const Context*>(&word);
    return context->subgraph == view.subgraph && context->tensors == tensors &&
           context->tensor_count == methods.tensor_count(&view);
  };
  return std::ranges::any_of(std::span(static_cast<void**>(view.subgraph), kFirstWords),
                             is_context) &&
         methods.tensor(&view, 1) == tensors + 1 &&
         methods.registration(&view, 0) == &registration_of(*methods.node(&view, 0));
}

void on_plan(Call&, const GraphView* view) {
  const GraphView::Methods& methods = *view->methods;
  if (level() == Level::kOff) return;
  const std::size_t length = methods.plan_length(view);
  if (length == 0 || methods.tensor_count(view) < 2) return;
  if (!has_known_layout(*view))
    return note("lmprof doesn't know this LiteRT's structs, so ops and padding were not observed.");
  view_methods = &methods;
  for (std::size_t place = 0; place < length; ++place) {
    if (session().hooks < Level::kKernel && place != 0 && place + 1 != length) continue;
    Registration& registration = *methods.registration(view, place);
    const bool looks_inside =
        registration.code == Registration::kDelegate && times_its_ops(*methods.node(view, place));
    wrap(registration.invoke, looks_inside ? kXnnpackNodeHook : kNodeHook);
    if (registration.plugin != nullptr)
      wrap(registration.plugin->invoke_with_data, kPluginsNodeHook);
  }
}

}  // namespace

constinit const Hook kPlanHook = hook<on_plan>("variables");

}  // namespace lmprof::probe::litert
