// Reads the header of a GGUF file, versions 2 and 3: its numbers, and its tensors' shapes and
// types.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace lmprof::engines::ggml {

struct GgufHeader {
  struct Tensor {
    std::string name;
    std::string type;
    std::vector<double> dims;  // innermost first
  };
  std::string architecture;
  std::map<std::string, std::vector<double>> numbers;  // by key; long lists are left out
  std::vector<Tensor> tensors;
};

// Throws std::runtime_error.
GgufHeader read_gguf_header(const std::string& path);

}  // namespace lmprof::engines::ggml
