// The functions that the Python hooks in _lmprof/iree call through ctypes.
#include "probe/engines/iree/calls.h"
#include "probe/engines/iree/engine.h"
#include "probe/engines/iree/executables.h"
#include "probe/python/functions.h"

namespace lmprof::probe::iree {
namespace {

void observe(const char* runtime_file) {
  session().engine_processes.fetch_add(1);
  if (session().hooks == Level::kKernel) observe_executables(runtime_file);
}

}  // namespace

void* find_python_function(std::string_view name) {
  const python::Function functions[] = {
      {"iree_observe", observe},
      {"iree_begin_call", begin_call},
      {"iree_end_call", end_call},
  };
  return python::find_in(functions, name);
}

}  // namespace lmprof::probe::iree
