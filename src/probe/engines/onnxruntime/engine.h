// Support for ONNX Runtime, through its C API and its Python module, and for onnxruntime-genai on
// top of it.
#pragma once

#include "probe/engines/engine.h"

namespace lmprof::probe::onnxruntime {

extern const HookTable kApiHooks;
extern const HookTable kGenAiHooks;
inline constexpr std::array kHookTables = {&kApiHooks, &kGenAiHooks};

void* find_python_function(std::string_view name);

inline constexpr Engine kEngine{.hooks = kHookTables, .find_python_function = find_python_function};

}  // namespace lmprof::probe::onnxruntime
