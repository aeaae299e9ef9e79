#pragma once

#include <string_view>

namespace lmprof::probe::onnxruntime {

// One of the functions that _lmprof/onnx_runtime.py declares, or null.
void* find_python_function(std::string_view name);

}  // namespace lmprof::probe::onnxruntime
