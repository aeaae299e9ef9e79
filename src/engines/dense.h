// The cost of ops on plain tensors, for engines whose types have a whole number of bytes.
#pragma once

#include <map>

#include "engines/ops.h"

namespace lmprof::engines {

inline double elements_of(const trace::Tensor& tensor) {
  double elements = 1;
  for (const std::uint64_t length : tensor.dims) elements *= static_cast<double>(length);
  return elements;
}

// Of an element. 0 for a type that is no float.
inline double float_bytes(const trace::Tensor& tensor, const trace::Definitions& defined) {
  static const std::map<std::string, double> kBytes = {{"f64", 8},   {"double", 8},  {"f32", 4},
                                                       {"float", 4}, {"f16", 2},     {"float16", 2},
                                                       {"bf16", 2},  {"bfloat16", 2}};
  const auto found = kBytes.find(defined[tensor.type]);
  return found != kBytes.end() ? found->second : 0;
}

inline Arithmetic arithmetic_of(double element_bytes) {
  return element_bytes == 2 ? Arithmetic::kHalf : Arithmetic::kFloat;
}

// `input` times weights of the same type, with so many columns.
inline std::optional<OpCost> projection_cost(const trace::Tensor& input, double columns,
                                             const trace::Definitions& defined) {
  const double size = float_bytes(input, defined);
  if (size == 0 || input.dims.empty() || elements_of(input) * columns == 0) return std::nullopt;
  const auto depth = static_cast<double>(input.dims[0]);
  const double rows = elements_of(input) / depth;
  const double weight_bytes = depth * columns * size;
  return OpCost{2 * rows * depth * columns,
                weight_bytes + rows * (depth + columns) * size,
                weight_bytes,
                arithmetic_of(size),
                weight_bytes,
                input.type};
}

// One operation for each element of the largest input.
inline std::optional<OpCost> elementwise_cost(const trace::Kernel& kernel,
                                              const trace::Definitions& defined) {
  OpCost cost;
  double output_bytes = 0;
  for (const trace::Tensor& input : kernel.inputs) {
    const double bytes = elements_of(input) * float_bytes(input, defined);
    cost.flops = std::max(cost.flops, elements_of(input));
    cost.bytes += bytes;
    output_bytes = std::max(output_bytes, bytes);
  }
  cost.bytes += output_bytes;
  return output_bytes > 0 ? std::optional(cost) : std::nullopt;
}

}  // namespace lmprof::engines
