// The engines that the probe knows.
#pragma once

#include <array>

#include "probe/engines/ggml/engine.h"
#include "probe/engines/iree/engine.h"
#include "probe/engines/llama/engine.h"
#include "probe/engines/ollama/engine.h"
#include "probe/engines/onnxruntime/engine.h"
#include "probe/engines/onnxstream/engine.h"
#include "probe/engines/torch/engine.h"
#include "probe/engines/tvm/engine.h"
#include "probe/engines/whisper/engine.h"

namespace lmprof::probe {

// They start in this order.
// clang-format off
inline constexpr std::array kEngines = {
    ggml::kEngine,
    llama::kEngine,
    whisper::kEngine,
    ollama::kEngine,
    iree::kEngine,
    onnxruntime::kEngine,
    onnxstream::kEngine,
    torch::kEngine,
    tvm::kEngine,
};
// clang-format on

}  // namespace lmprof::probe
