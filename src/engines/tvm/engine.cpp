// Describes TVM's virtual machine, as MLC-LLM drives it.
#include "engines/engine.h"

#include <algorithm>
#include <set>

#include "engines/dense.h"

namespace lmprof::engines::tvm {
namespace {

std::optional<Outlook> examine(const ProgramFiles& program) {
  if (!program.has_slot("TVMFFIFunctionGetGlobal")) return std::nullopt;
  return Outlook{
      "TVM",
      "each operator, and phases with token counts if the model's functions have MLC's names"};
}

// Of an element of packed weights. 0 for any other type.
double packed_bytes(const trace::Tensor& tensor, const trace::Definitions& defined) {
  const std::string& type = defined[tensor.type];
  return type == "u32" ? 4 : type == "u16" ? 2 : type == "u8" ? 1 : 0;
}

// A way to read an operator's tensors as a multiplication.
struct Reading {
  double depth;
  double weight_bytes;
  double input_size;  // of an element
  auto operator<=>(const Reading&) const = default;
};

// The input has the output's rows, and the weights are a matrix with its columns on either axis.
// MLC's quantised weights are packed into integers, and their scales come next.
std::set<Reading> readings_of(const trace::Kernel& kernel, const trace::Definitions& defined) {
  const std::vector<trace::Tensor>& inputs = kernel.inputs;
  const std::vector<std::uint64_t>& output = kernel.output.dims;
  const bool is_quantised = defined[kernel.name].find("dequantize") != std::string::npos;
  const std::size_t weight_tensors = is_quantised ? 2 : 1;
  std::set<Reading> readings;
  for (std::size_t first = 0; first + weight_tensors <= inputs.size(); ++first) {
    const trace::Tensor& weights = inputs[first];
    if (weights.dims.size() != 2 || std::ranges::count(weights.dims, output[0]) == 0) continue;
    const double size = (is_quantised ? packed_bytes : float_bytes)(weights, defined);
    const double column_bytes = size * elements_of(weights) / static_cast<double>(output[0]);
    const trace::Tensor& scales = inputs[first + weight_tensors - 1];
    const double scale_bytes =
        is_quantised ? elements_of(scales) * float_bytes(scales, defined) : 0;
    if (size == 0 || (is_quantised && (scales.dims.size() != 2 || scale_bytes == 0))) continue;
    for (std::size_t place = 0; place < inputs.size(); ++place) {
      const trace::Tensor& input = inputs[place];
      if ((place >= first && place < first + weight_tensors) ||
          input.dims.size() != output.size() ||
          !std::equal(output.begin() + 1, output.end(), input.dims.begin() + 1) ||
          float_bytes(input, defined) == 0 || input.dims[0] == 0)
        continue;
      const auto depth = static_cast<double>(input.dims[0]);
      const double bytes_a_weight = column_bytes / depth;
      if (is_quantised ? bytes_a_weight >= 0.25 && bytes_a_weight <= 1 : bytes_a_weight == size)
        readings.insert(
            {depth, size * elements_of(weights) + scale_bytes, float_bytes(input, defined)});
    }
  }
  return readings;
}

// Only multiplications have their tensors, in no fixed order, and perhaps with those of a bias or a
// residual. Their speed follows from how they were compiled, so no type of weights is named.
std::optional<OpCost> operator_cost(const trace::Kernel& kernel, double /*positions*/,
                                    const trace::Definitions& defined) {
  if (kernel.op != trace::StringId{} || kernel.output.dims.empty() ||
      elements_of(kernel.output) == 0 || defined[kernel.name].find("matmul") == std::string::npos)
    return std::nullopt;
  const auto columns = static_cast<double>(kernel.output.dims[0]);
  std::set<Reading> readings = readings_of(kernel, defined);
  // A residual is as wide as the output.
  if (readings.size() > 1 && defined[kernel.name].find("dequantize") != std::string::npos)
    std::erase_if(readings, [&](const Reading& reading) { return reading.depth == columns; });
  if (readings.size() != 1) return std::nullopt;
  const auto [depth, weight_bytes, input_size] = *readings.begin();
  const double outputs = elements_of(kernel.output);
  return OpCost{2 * depth * outputs,
                weight_bytes + outputs / columns * depth * input_size +
                    outputs * float_bytes(kernel.output, defined),
                weight_bytes, arithmetic_of(input_size), weight_bytes};
}

}  // namespace

Engine describe() {
  return {.name = "TVM",
          .is_seen_through_library = true,
          .libraries = {"libtvm", "libmlc"},
          .examine = examine,
          .obeys_omp_num_threads = true,
          .ops = {.cost_of = operator_cost}};
}

}  // namespace lmprof::engines::tvm
