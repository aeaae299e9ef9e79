// The functions that the Python hooks in _lmprof/torch call through ctypes.
#include "probe/engines/torch/engine.h"
#include "probe/engines/torch/ops.h"
#include "probe/python/functions.h"
#include "probe/runtime/phases.h"

namespace lmprof::probe::torch {
namespace {

bool observe() {
  session().engine_processes.fetch_add(1);
  return observe_ops();
}

}  // namespace

void* find_python_function(std::string_view name) {
  const python::Function functions[] = {
      {"torch_observe", observe},
      {"torch_learn_from",
       [](void* first, void* second) {
         learn_from({first, second});
       }},
      {"torch_knows_layout", knows_layout},
      {"torch_has_observers_on", has_observers_on},
      {"torch_share_phase", [](bool shares) { set_phase_of_helpers(shares ? engine_phase() : 0); }},
      {"torch_module_cell", module_cell},
      {"torch_begin_module_as_op", begin_module_as_op},
      {"torch_end_op", [](const markers::Marker* marker) { markers::end(*marker); }},
  };
  return python::find_in(functions, name);
}

}  // namespace lmprof::probe::torch
