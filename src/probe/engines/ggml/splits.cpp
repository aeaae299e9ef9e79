// Hooks the functions that run a ggml graph or a split, the part of one that runs on one back end.
// CPU and BLAS splits are timed node by node, and a device's as queued work.
#include "probe/engines/ggml/splits.h"

#include <utility>

#include "probe/engines/ggml/blas_nodes.h"
#include "probe/engines/ggml/device_nodes.h"
#include "probe/engines/ggml/engine.h"
#include "probe/engines/ggml/graph_phases.h"
#include "probe/engines/ggml/lanes.h"
#include "probe/engines/ggml/static_build.h"
#include "probe/engines/ggml/unobserved.h"
#include "probe/runtime/origin.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/steps.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::ggml {
namespace {

struct ThreadState {
  Library library;
  QueuedWork queued;
  Ticks queued_work_end;
  Run* run;
  // Set inside the scheduler's call. Its splits can use cached identities, since the scheduler
  // shows when a graph changes.
  const void* scheduler_frame;
  const Scheduler* last_scheduler;
};

thread_local constinit ThreadState this_thread{};

constinit StaticName cpu_name{"CPU"};
constinit StaticName blas_name{"BLAS"};
constinit StaticName opaque_name{"opaque work"};
constinit StaticName logits_copy{"logits copy"};
constinit StaticName output_copy{"output copy"};

struct Split {
  Call* call;
  Backend* backend;
  bool is_on_cpu;  // ggml_graph_compute was called directly, without a back end
  Graph* graph;
  Id phase;
  bool graph_is_scheduled;

  int compute() const { return call->run<int>(); }
};

int compute_unobserved(const Split& split, StaticName& reason) {
  const Ticks begin = now();
  const int status = split.compute();
  mark_unobserved(split.phase, reason, begin, now());
  return status;
}

[[gnu::hot]] int compute_run(const Split& split, Run& run, bool is_blas) {
  run.earlier_runs = count_run(run.identity);
  const Ticks begin = run.begin = now();
  run.setup = begin - run.setup;
  if (is_blas) {
    begin_blas_run(this_thread.library, run);
  } else {
    open_run(run);
  }
  const int status = split.compute();
  const Ticks end = now();
  if (is_blas) end_blas_run();

  if (!this_lane.in_run()) {
    mark_unobserved(split.phase, reasons::no_slots, begin, end);
  } else if (const Ticks since = this_lane.finish(begin, end, status != 0); since != 0) {
    mark_unobserved(split.phase, status != 0 ? reasons::aborted : reasons::lost, since, end);
  }
  return status;
}

// Null when too many graphs run at once. The layout must be known.
[[gnu::hot]] Run* start_run(const Split& split, NameId backend) {
  Library& library = this_thread.library;
  const Ticks setup_begin = now();
  const Nodes nodes = library.nodes(split.graph);
  Run* run = this_thread.run = nodes.size() < abi::kMaxNodes ? take_run() : nullptr;
  if (run == nullptr) return nullptr;
  run->nodes = nodes;
  run->phase = split.phase;
  run->setup = setup_begin;
  run->identity = split.graph_is_scheduled ? run->identities.identify(library, nodes, backend)
                                           : identify(library, nodes, backend);
  charge_step(run->identity.kernels * op_costs::kGgmlNode);
  return run;
}

[[gnu::hot]] void end_run() {
  if (this_thread.run == nullptr) return;
  end_device_run();
  release_run(*std::exchange(this_thread.run, nullptr));
}

[[gnu::hot]] int compute_on_host(const Split& split, NameId backend) {
  Library& library = this_thread.library;
  if (!library.layout_is_known()) return compute_unobserved(split, reasons::unknown_layout);
  Run* run = start_run(split, backend);
  if (run == nullptr) {
    session().lost_without_ring.fetch_add(library.nodes(split.graph).size(),
                                          std::memory_order_relaxed);
    return compute_unobserved(split, reasons::lost);
  }
  if (run->identity.kernels == 0) return split.compute();
  if (describe_once(library, run->nodes, backend, run->identity)) {
    return compute_run(split, *run, backend == blas_name.id());
  }
  count_lost_kernels(run->identity.kernels);
  return compute_unobserved(split, reasons::lost);
}

int queue_on_device(const Split& split, std::string_view name, bool record) {
  Library& library = this_thread.library;
  const NameId backend = intern(name);
  this_thread.queued = {split.backend, backend, split.phase, now(), record};
  Run* run = record && name.starts_with("Vulkan") && library.layout_is_known()
                 ? start_run(split, backend)
                 : nullptr;
  if (run != nullptr && run->identity.kernels > 0 &&
      describe_once(library, run->nodes, backend, run->identity)) {
    begin_device_run(*run);
  }
  const std::uint64_t operations_before = timed_operations();
  const int status = split.compute();
  const bool is_timed = timed_operations() != operations_before;
  if (is_timed || (run != nullptr && run->identity.kernels == 0)) this_thread.queued.record = false;
  return status;
}

// Not inlined: nesting is judged by frame addresses, so this needs a frame deeper than that of the
// phase that its caller has entered.
[[gnu::hot, gnu::noinline]] int run_split(Split split) {
  const void* frame = __builtin_frame_address(0);
  const PhaseCall* call = current_call(frame);
  if (call == nullptr && level() != Level::kKernel) return split.compute();
  // An exception may have ended the last split early.
  end_run();
  end_queued_work();

  this_thread.library.select(split.call->function());
  const std::string_view name =
      split.is_on_cpu ? "CPU" : this_thread.library.backend_name(split.backend);
  const bool record = call == nullptr || call->detail == abi::PhaseDetail::kKernels;
  split.phase = call != nullptr ? call->phase : current_origin().phase;
  split_frame = frame;
  int status = 0;
  if (name != "CPU" && name != "BLAS") {
    status = queue_on_device(split, name, record);
  } else if (record) {
    status = compute_on_host(split, name == "CPU" ? cpu_name.id() : blas_name.id());
  } else {
    status = split.compute();
  }
  end_run();
  split_frame = nullptr;
  return status;
}

// Whether the thread is in an engine's own phase, whose ops are not timed. The CPU's work then
// needs nothing of these hooks. A static build is left out, since there on_split may run twice for
// one call, and needs the split's frame to notice.
[[gnu::hot]] bool leaves_cpu_alone(const void* frame) {
  const PhaseCall* call = current_call(frame);
  return call != nullptr && call->detail != abi::PhaseDetail::kKernels && !is_in_graph_phase() &&
         !has_queued_work() && this_thread.run == nullptr && !is_static_build();
}

void on_split(Call& call, Backend* backend, Graph* graph) {
  const void* frame = __builtin_frame_address(0);
  if (is_inside_split(frame)) return;
  if (leaves_cpu_alone(frame) &&
      std::string_view(library_of(call.function()).backend_name(backend)) == "CPU")
    return;
  GraphCall graph_call(call.function(), graph, frame);
  graph_call.finish(run_split({.call = &call,
                               .backend = backend,
                               .graph = graph,
                               .graph_is_scheduled = this_thread.scheduler_frame != nullptr &&
                                                     frame < this_thread.scheduler_frame}));
}

// The hook on ggml_graph_compute. The CPU back end calls that inside a split, and a program may
// also call it directly.
void on_cpu_graph(Call& call, Graph* graph, Plan* plan) {
  if (plan == nullptr) return;
  const void* frame = __builtin_frame_address(0);
  const void* function = call.function();
  if (is_inside_split(frame)) {
    if (this_thread.library.layout_is_known()) record_cpu_run(function, plan->threads);
    return;
  }
  if (leaves_cpu_alone(frame)) return;
  GraphCall graph_call(function, graph, frame);
  if (library_of(function).layout_is_known()) record_cpu_run(function, plan->threads);
  graph_call.finish(run_split({.call = &call, .is_on_cpu = true, .graph = graph}));
}

void on_schedule(Call& call, Scheduler* scheduler, Graph* graph) {
  const void* frame = __builtin_frame_address(0);
  if (leaves_cpu_alone(frame)) {
    this_thread.last_scheduler = scheduler;
    return;
  }
  GraphCall graph_call(call.function(), graph, frame);
  this_thread.last_scheduler = scheduler;
  this_thread.scheduler_frame = frame;
  const int status = call.run<int>();
  this_thread.scheduler_frame = nullptr;
  graph_call.finish(status);
}

// The hook on the synchronous functions. They call an asynchronous one and then wait for the
// device, and that wait belongs to the graph's phase.
void on_awaited_graph(Call& call, void* /*runner*/, Graph* graph) {
  GraphCall graph_call(call.function(), graph, __builtin_frame_address(0));
  graph_call.finish(call.run<int>());
}

void on_backend_wait(Call& call, Backend* backend) {
  if (backend != this_thread.queued.backend || is_inside_split(__builtin_frame_address(0))) return;
  const Ticks begin = now();
  call.run();
  end_queued_work(begin);
}

[[gnu::hot]] void on_read_output(Call& call, Backend* backend, const Tensor* tensor, void* /*data*/,
                                 std::size_t /*offset*/, std::size_t bytes) {
  const PhaseCall* outer = current_call(__builtin_frame_address(0));
  if (outer == nullptr) return;
  const bool is_logits = this_thread.library.layout_is_known() && tensor->name() == "result_output";
  const NameId name = is_logits ? logits_copy.id() : output_copy.id();
  const std::uint64_t operations_before = timed_operations();
  const Ticks begin = now();
  set_step(name);
  call.run();
  set_step(0);
  // A copy that was only queued is timed on the device, or is part of its opaque span.
  if (this_thread.queued.backend == backend || timed_operations() != operations_before) return;
  const Ticks end = now();
  emit(abi::Priority::kPhase, end,
       abi::TransferRecord{.begin = std::max(begin, this_thread.queued_work_end),
                           .end = end,
                           .bytes = bytes,
                           .phase = outer->phase,
                           .name = name});
}

constexpr std::array kSplitTable = {
    with_stand_ins(computes_for_back_end, hook<on_split>("ggml_backend_graph_compute_async")),
    hook<on_cpu_graph>("ggml_graph_compute"),
    hook<on_schedule>("ggml_backend_sched_graph_compute_async"),
    hook<on_awaited_graph>("ggml_backend_sched_graph_compute"),
    hook<on_awaited_graph>("ggml_backend_graph_compute"),
    with_stand_ins(waits_for_back_end, hook<on_backend_wait>("ggml_backend_synchronize")),
    hook<on_read_output>("ggml_backend_tensor_get_async"),
};

}  // namespace

constinit const HookTable kSplitHooks = kSplitTable;

const Scheduler* take_last_scheduler() {
  return std::exchange(this_thread.last_scheduler, nullptr);
}

[[gnu::hot]] const Library& library_of(const void* function) {
  this_thread.library.select(function);
  return this_thread.library;
}

const Library* library_of_split() {
  return is_inside_split(__builtin_frame_address(0)) ? &this_thread.library : nullptr;
}

void leave_splits_up_to(const void* frame) {
  if (this_thread.scheduler_frame <= frame) this_thread.scheduler_frame = nullptr;
  if (split_frame == nullptr || split_frame > frame) return;
  split_frame = nullptr;
  end_run();
}

bool has_queued_work() { return this_thread.queued.backend != nullptr; }

void end_queued_work(Ticks wait_begin) {
  if (!has_queued_work()) return;
  const Ticks end = this_thread.queued_work_end = now();
  const QueuedWork work = take_queued_work();
  finish_queued_work(work, end);
  end_awaited_graph(work.phase, wait_begin != 0 ? wait_begin : end, end);
}

QueuedWork take_queued_work() { return std::exchange(this_thread.queued, {}); }

void finish_queued_work(const QueuedWork& work, Ticks end) {
  if (work.backend == nullptr || !work.record) return;
  emit(abi::Priority::kPhase, end,
       abi::KernelRecord{.begin = work.begin,
                         .end = end,
                         .phase = work.phase,
                         .name = opaque_name.id(),
                         .device = work.backend_name,
                         .backend = work.backend_name,
                         .opaque = 1});
}

}  // namespace lmprof::probe::ggml
