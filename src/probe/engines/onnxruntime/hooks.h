#pragma once

#include "probe/engines/onnxruntime/api.h"
#include "probe/hooks/hook.h"

namespace lmprof::probe::onnxruntime {

extern const HookTable kApiHooks;
extern const HookTable kGenAiHooks;

// A hook on a function that has no symbol, but a place in the runtime's table.
struct TableHook {
  Entry entry;
  Hook hook;
};

extern const std::span<const TableHook> kSessionHooks;
extern const std::span<const TableHook> kRunHooks;

}  // namespace lmprof::probe::onnxruntime
