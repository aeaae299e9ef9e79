// The hooks that go into ONNX Runtime's table of functions.
#pragma once

#include "probe/engines/onnxruntime/api.h"
#include "probe/hooks/hook.h"

namespace lmprof::probe::onnxruntime {

// A hook on a function that has no symbol, only an entry in the runtime's table.
struct TableHook {
  Entry entry;
  Hook hook;
};

extern const std::span<const TableHook> kSessionHooks;
extern const std::span<const TableHook> kRunHooks;

}  // namespace lmprof::probe::onnxruntime
