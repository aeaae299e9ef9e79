// What stands for the private words of a trace's command.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace lmprof::trace {

inline constexpr char kMasked[] = "***";
// The path of a file or folder that existed.
inline constexpr char kMaskedPath[] = "<path>";

// Such a file keeps its base name, which tells what ran.
inline bool is_model_or_script(std::string_view path) {
  constexpr std::array<std::string_view, 12> kEndings = {".gguf", ".ggml",        ".bin",  ".onnx",
                                                         ".ort",  ".safetensors", ".vmfb", ".irpa",
                                                         ".pte",  ".tflite",      ".py",   ".sh"};
  return std::ranges::any_of(kEndings, [&](std::string_view end) { return path.ends_with(end); });
}

}  // namespace lmprof::trace
