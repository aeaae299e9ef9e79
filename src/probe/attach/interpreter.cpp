// Calls _lmprof/attach.py through Python's C API, which is looked up and not linked.
#include "probe/attach/interpreter.h"

#include "probe/hooks/module.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::python {
namespace {

struct Object;

struct Api {
  int (*is_initialized)();
  int (*take_gil)();
  void (*release_gil)(int);
  Object* (*build)(const char* format, ...);
  Object* (*run)(const char* code, int start, Object* globals, Object* locals, void* flags);
  void (*release)(Object*);
  void (*clear_error)();

  bool bind_to(const Module& python) {
    return bind(python, "Py_IsInitialized", is_initialized) &&
           bind(python, "PyGILState_Ensure", take_gil) &&
           bind(python, "PyGILState_Release", release_gil) &&
           bind(python, "Py_BuildValue", build) && bind(python, "PyRun_StringFlags", run) &&
           bind(python, "Py_DecRef", release) && bind(python, "PyErr_Clear", clear_error);
  }
};

// Leaves sys.path and __main__ alone. The package may lie elsewhere than at the last arrival.
constexpr char kArrive[] = R"(
import os, sys
package = sys.modules.setdefault("_lmprof", type(sys)("_lmprof"))
package.__path__ = [os.path.join(os.fsdecode(folder), "python", "_lmprof")]
package.finder_address = finder_address
from _lmprof import attach
attach.arrive()
)";
constexpr char kLeave[] = R"(
import sys
if "_lmprof.attach" in sys.modules:
    sys.modules["_lmprof.attach"].leave()
)";

// False if the code raised an exception.
bool run(const char* code, const char* folder, void* find) {
  constexpr int kFileInput = 257;
  Api api{};
  if (!api.bind_to(module_containing(find_anywhere("Py_IsInitialized"))) ||
      api.is_initialized() == 0) {
    return true;
  }
  const int gil = api.take_gil();
  Object* globals =
      api.build("{sysK}", "folder", folder, "finder_address",
                static_cast<unsigned long long>(reinterpret_cast<std::uintptr_t>(find)));
  Object* result =
      globals != nullptr ? api.run(code, kFileInput, globals, globals, nullptr) : nullptr;
  api.clear_error();
  api.release(result);
  api.release(globals);
  api.release_gil(gil);
  return result != nullptr;
}

}  // namespace

void arrive(const char* folder, void* (*find)(const char* name)) {
  if (!run(kArrive, folder, reinterpret_cast<void*>(find)))
    note("lmprof's hooks could not be started in this Python, which must be 3.9 or later.");
}

void leave() { run(kLeave, "", nullptr); }

}  // namespace lmprof::probe::python
