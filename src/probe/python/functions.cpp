// What the Python hooks call through ctypes. _lmprof/probe.py declares the same.
#include <string_view>
#include <utility>

#include "probe/engines/iree/calls.h"
#include "probe/engines/iree/executables.h"
#include "probe/engines/onnxruntime/python.h"
#include "probe/engines/torch/ops.h"
#include "probe/markers/marker.h"
#include "probe/python/interpreter.h"
#include "probe/runtime/marked_phases.h"
#include "probe/runtime/origin.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::python {
namespace {

// Python holds it while the phase is open.
struct OpenPhase {
  abi::PhaseBeginRecord begin;
  Id outer;
  std::uint16_t epoch;
};
static_assert(sizeof(OpenPhase) <= 64);

std::span<const abi::SequenceTokens> sequences_in(const void* bytes, std::size_t size) {
  return {static_cast<const abi::SequenceTokens*>(bytes), size / sizeof(abi::SequenceTokens)};
}

void open_phase(OpenPhase* phase, NameId name, Id context, bool evaluates, const void* sequences,
                std::size_t size) {
  using enum abi::PhaseDetail;
  const abi::PhaseDetail detail = level() == Level::kKernel ? kKernels : kKernelsLeftOut;
  *phase = {.begin = {.time = now(),
                      .context = context,
                      .name = name,
                      .detail = evaluates ? detail : kHostOnly,
                      .encloses = 1},
            .outer = engine_phase(),
            .epoch = marker_epoch.load(std::memory_order_relaxed)};
  if (level() != Level::kOff)
    phase->begin.phase = begin_phase(phase->begin, sequences_in(sequences, size));
  enter_call({nullptr, phase->begin.phase, phase->begin.detail});
}

// For a phase that was opened without a context, because it was not known what it would make.
void describe_phase(OpenPhase* phase, Id context, const void* sequences, std::size_t size) {
  if (phase->begin.phase == 0 || phase->epoch != marker_epoch.load()) return;
  phase->begin.context = context;
  emit(abi::Room::kClosing, now(), phase->begin, std::as_bytes(sequences_in(sequences, size)));
}

void close_phase(const OpenPhase* phase, std::uint32_t tokens, bool failed) {
  const Ticks time = now();
  if (phase->epoch != marker_epoch.load(std::memory_order_relaxed)) return;
  leave_call();
  end_lingering_phase();
  end_phase({.time = time,
             .phase = phase->begin.phase,
             .tokens = tokens,
             .calls = 1,
             .failed = failed ? 1U : 0U});
  if (phase->outer != 0) enter_call({nullptr, phase->outer, abi::PhaseDetail::kHostOnly});
}

bool observe_torch() {
  session().engine_processes.fetch_add(1);
  return torch::observe_ops();
}

void observe_iree(const char* runtime_file) {
  session().engine_processes.fetch_add(1);
  if (session().hooks == Level::kKernel) iree::observe_executables(runtime_file);
}

}  // namespace

void* find_function(const char* name) {
  const auto address = [](auto function) { return reinterpret_cast<void*>(+function); };
  const std::pair<std::string_view, void*> functions[] = {
      {"records_ops", address([] { return session().hooks == Level::kKernel; })},
      {"name_id", address([](const char* text) { return markers::label_for(text).name; })},
      {"new_context", address(new_id)},
      {"note", address([](const char* text) { note(text); })},
      {"set_text", address([](Id context, const char* key, const char* text) {
         set_property(context, key, text);
       })},
      {"set_number", address([](Id context, const char* key, std::int64_t number) {
         set_property(context, key, number);
       })},
      {"open_phase", address(open_phase)},
      {"describe_phase", address(describe_phase)},
      {"close_phase", address(close_phase)},
      {"share_phase", address([](const OpenPhase* phase) {
         torch::set_phase_of_helpers(phase != nullptr ? phase->begin.phase : 0);
       })},
      {"observe_torch", address(observe_torch)},
      {"learn_from", address([](void* first, void* second) {
         torch::learn_from({first, second});
       })},
      {"has_observers_on", address(torch::has_observers_on)},
      {"knows_layout", address(torch::knows_layout)},
      {"module_cell", address(torch::module_cell)},
      {"begin_module_as_op",
       address([](markers::Marker* marker, std::uint64_t module, NameId kind) {
         markers::begin_op(*marker,
                           {.name = kind,
                            .op = kind,
                            .node = static_cast<NameId>(module >> 32),
                            .backend = intern("PyTorch"),
                            .layer = static_cast<std::int32_t>(module)},
                           current_origin().phase);
       })},
      {"end_op", address([](const markers::Marker* marker) { markers::end(*marker); })},
      {"is_in_phase", address([] { return current_origin().phase != 0; })},
      {"observe_iree", address(observe_iree)},
      {"begin_iree_call", address(iree::begin_call)},
      {"end_iree_call", address(iree::end_call)},
  };
  for (const auto& [known, function] : functions) {
    if (known == name) return function;
  }
  return onnxruntime::find_python_function(name);
}

}  // namespace lmprof::probe::python
