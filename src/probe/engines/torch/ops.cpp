// The RecordFunction callbacks that time PyTorch's ops and its record_function ranges.
#include "probe/engines/torch/ops.h"

#include "probe/engines/torch/echoes.h"
#include "probe/engines/torch/engine.h"
#include "probe/hooks/module.h"
#include "probe/runtime/names.h"
#include "probe/runtime/origin.h"
#include "probe/runtime/steps.h"

namespace lmprof::probe::torch {
namespace {

struct Call : ObserverContext {
  markers::Marker marker;
  std::uint64_t outer_op;
  std::uint64_t device_operations_before;
};

struct ThreadState {
  std::uint64_t module;
  KnownTensors known_tensors;
};

const char* (*name_of)(const RecordFunction*) = nullptr;
std::uint64_t ranges_callback = 0;
std::uint64_t ops_callback = 0;
std::atomic<bool> observes_ops = false;
std::atomic<bool> step_wants_ops = true;
std::array<void (*)(std::uint64_t), 2> switch_callback{};  // off, then on
std::atomic<Id> phase_of_helpers = 0;
thread_local constinit ThreadState this_thread{};

[[gnu::flatten]] OwnedContext on_op_start(const RecordFunction& function) {
  if (this_thread.known_tensors.first != nullptr) [[unlikely]] {
    learn_layout(function, this_thread.known_tensors);
    return {};
  }
  const Origin origin = current_origin();
  auto* call = origin.phase != 0 || level() != Level::kOff ? new Call : nullptr;
  if (call == nullptr) return {};
  const NameId name = markers::label_for(name_of(&function)).name;
  const std::uint64_t module = this_thread.module;
  Inputs inputs;
  call->outer_op = origin.graph;
  call->device_operations_before = timed_operations();
  expect_echo(name);
  charge_step(op_costs::kEngineOp);
  markers::begin_op(
      call->marker,
      {.name = name,
       .op = name,
       .node = static_cast<NameId>(module >> 32),
       .backend = backend.id(),
       .layer = module != 0 ? static_cast<std::int32_t>(module) : -1,
       .inputs = read_inputs(function, inputs)},
      origin.phase != 0 ? origin.phase : phase_of_helpers.load(std::memory_order_relaxed));
  set_node(call->marker.what, 0);
  markers::mirror_marker(call->marker, name);
  return {call};
}

[[gnu::flatten]] void on_op_end(const RecordFunction&, ObserverContext* context) {
  if (context == nullptr) return;
  const Call& call = *static_cast<Call*>(context);
  // An op that queued work on a GPU is shown as those GPU kernels. Its own time on the host is not
  // recorded as a kernel.
  if (timed_operations() != call.device_operations_before) {
    markers::end_unrecorded(call.marker);
  } else {
    markers::end(call.marker);
  }
  set_node(call.outer_op, 0);
  expect_echo(0);
}

// Begins a range of torch.profiler.record_function.
OwnedContext on_range_start(const RecordFunction& function) {
  auto* call = new Call;
  if (call == nullptr) return {};
  const markers::Label label = markers::label_for(name_of(&function));
  expect_echo(label.name);
  markers::begin_range(call->marker, label);
  markers::mirror_marker(call->marker, label.name);
  return {call};
}

void on_range_end(const RecordFunction&, ObserverContext* context) {
  if (context != nullptr) markers::end(static_cast<Call*>(context)->marker);
  expect_echo(0);
}

bool can_switch() { return switch_callback[0] != nullptr && switch_callback[1] != nullptr; }

void switch_to(std::uint64_t callback, bool is_on) {
  if (callback != 0 && can_switch()) switch_callback[is_on ? 1 : 0](callback);
}

}  // namespace

bool observe_ops() {
  const auto add = reinterpret_cast<std::uint64_t (*)(Callback)>(find_anywhere(kAddCallbackSymbol));
  name_of = reinterpret_cast<decltype(name_of)>(find_anywhere(kNameSymbol));
  if (add == nullptr || name_of == nullptr) return false;
  Callback ranges{on_range_start, on_range_end};
  ranges.scopes[kUserScope] = true;
  switch_callback = {reinterpret_cast<void (*)(std::uint64_t)>(find_anywhere(kDisableSymbol)),
                     reinterpret_cast<void (*)(std::uint64_t)>(find_anywhere(kEnableSymbol))};
  switch_to(ranges_callback, true);
  if (ranges_callback == 0) ranges_callback = add(ranges);
  if (session().hooks != Level::kKernel) return true;
  Callback ops{.start = on_op_start, .end = on_op_end, .needs_inputs = true};
  ops.scopes[kFunction] = ops.scopes[kBackwardFunction] = ops.scopes[kScriptFunction] = true;
  observes_ops = true;
  switch_to(ops_callback, step_wants_ops);
  if (ops_callback == 0) ops_callback = add(ops);
  // The callback is switched off in the steps whose ops are not timed, since most of its cost is
  // PyTorch's work to call it.
  if (can_switch()) {
    on_switching_ops([](bool times_ops) {
      step_wants_ops = times_ops;
      switch_to(ops_callback, times_ops && observes_ops);
    });
  }
  return true;
}

void stop_observing() {
  observes_ops = false;
  switch_to(ops_callback, false);
  switch_to(ranges_callback, false);
}

void set_phase_of_helpers(Id phase) { phase_of_helpers.store(phase, std::memory_order_relaxed); }
bool has_observers_on() {
  static constinit std::atomic<bool (*)()> ask = nullptr;
  if (ask == nullptr) ask = reinterpret_cast<bool (*)()>(find_anywhere(kIsEnabledSymbol));
  return ask == nullptr || ask.load()();
}

void learn_from(KnownTensors tensors) { this_thread.known_tensors = tensors; }
std::uint64_t* module_cell() { return &this_thread.module; }

void begin_module_as_op(markers::Marker* marker, std::uint64_t module, NameId kind) {
  charge_step(op_costs::kEngineOp);
  markers::begin_op(*marker,
                    {.name = kind,
                     .op = kind,
                     .node = static_cast<NameId>(module >> 32),
                     .backend = backend.id(),
                     .layer = static_cast<std::int32_t>(module)},
                    current_origin().phase);
}

}  // namespace lmprof::probe::torch
