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
  return text + (text.empty() ? "" : " -> ") + describe(kernel.output);
}

}  // namespace lmprof::trace
