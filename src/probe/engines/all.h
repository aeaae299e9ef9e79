// The engines that the probe knows.
#pragma once

#include <array>

#include "engine_headers.h"  // the build lists each folder's engine.h there

namespace lmprof::probe {

// They start in this order.
// clang-format off
inline constexpr std::array kEngines = {
    ggml::kEngine,
    llama::kEngine,
    whisper::kEngine,
    ollama::kEngine,
    iree::kEngine,
    mnn::kEngine,
    onnxruntime::kEngine,
    onnxstream::kEngine,
    executorch::kEngine,
    openvino::kEngine,
    torch::kEngine,
    tvm::kEngine,
    litert::kEngine,
};
// clang-format on

}  // namespace lmprof::probe
