// Formats a kernel's tensor shapes and work sizes as text.
#include "trace/definitions.h"

namespace lmprof::trace {

std::string Definitions::describe(const Tensor& tensor) const {
  if (tensor.type == StringId{}) return {};
  std::string text = (*this)[tensor.type] + '[';
  for (const std::uint64_t dim : tensor.dims) {
    if (text.back() != '[') text += ',';
    text += std::to_string(dim);
  }
  return text + ']';
}

std::string Definitions::describe_shapes(const Kernel& kernel) const {
  std::string text;
  for (const Tensor& input : kernel.inputs) text += (text.empty() ? "" : ", ") + describe(input);
  const std::string output = describe(kernel.output);
  return text + (text.empty() || output.empty() ? "" : " -> ") + output;
}

std::string Definitions::describe_sizes(const Kernel& kernel) {
  const auto product = [](const std::vector<std::uint64_t>& sizes) {
    std::string text;
    for (const std::uint64_t size : sizes) text += (text.empty() ? "" : "x") + std::to_string(size);
    return text;
  };
  if (kernel.global_size.empty()) return {};
  return "global " + product(kernel.global_size) +
         (kernel.local_size.empty() ? "" : ", local " + product(kernel.local_size));
}

}  // namespace lmprof::trace
