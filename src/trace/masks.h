// The placeholders that replace private words in the command line that a trace stores.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace lmprof::trace {

inline constexpr char kMasked[] = "***";
// Replaces the path of a file or folder that existed.
inline constexpr char kMaskedPath[] = "<path>";

// A model or a script keeps its base name in the trace, because that tells what ran.
inline bool is_model_or_script(std::string_view path) {
  constexpr std::array<std::string_view, 12> kEndings = {".gguf", ".ggml",        ".bin",  ".onnx",
                                                         ".ort",  ".safetensors", ".vmfb", ".irpa",
                                                         ".pte",  ".tflite",      ".py",   ".sh"};
  return std::ranges::any_of(kEndings, [&](std::string_view end) { return path.ends_with(end); });
}

}  // namespace lmprof::trace
