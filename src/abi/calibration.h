// The files and the shape of the calibration workload (src/calibration), which `lmprof validate`
// runs by default, and which `lmprof doctor` records on a device.
#pragma once

#include <algorithm>

namespace lmprof::abi::calibration {

inline constexpr char kProgram[] = "lmprof-calibration";
inline constexpr char kEngineFile[] = "liblmprof-calibration-engine.so";

inline constexpr int kLayers = 6;
inline constexpr int kKernelsALayer = 10;
// Each token of the prompt, and each that is generated, runs all kernels once.
inline constexpr int kKernelsAToken = kLayers * kKernelsALayer;

inline constexpr int kLongestPrompt = 16;
// A short run has a short prompt, but not so short that it looks like a warm-up.
constexpr int prompt_tokens(int generated) { return std::clamp(generated, 3, kLongestPrompt); }

}  // namespace lmprof::abi::calibration
