// Describes XNNPACK's operators, which ExecuTorch and LiteRT both run on the CPU.
//
// An op has the name that XNNPACK's profiler gives it, such as "Fully Connected (NC, QDU8, F32,
// QB4W) GEMM". A multiplication's first input is the activations. Its second, if a trace has it, is
// the weights, and with a scale for each block they are [block size, blocks, columns].
#include "engines/engine.h"

#include <algorithm>
#include <set>

#include "engines/dense.h"

namespace lmprof::engines::xnnpack {
namespace {

struct OperatorName {
  std::string_view kind;
  std::vector<std::string_view> types;  // of the input, then perhaps the output and the weights
};

std::optional<OperatorName> parse_operator(std::string_view op) {
  static const std::set<std::string_view> kLayouts = {
      "NC", "ND", "NHWC", "NCHW", "NTHC", "X8", "X16", "X32", "NWC", "NCW", "NCHW2NHWC"};
  const std::size_t open = op.find(" (");
  const std::size_t close = op.find(')');
  if (open == std::string_view::npos || close == std::string_view::npos || close < open)
    return std::nullopt;
  OperatorName name{op.substr(0, open), {}};
  for (std::size_t begin = open + 2; begin < close;) {
    const std::size_t end = std::min(op.find(", ", begin), close);
    name.types.push_back(op.substr(begin, end - begin));
    begin = end + 2;
  }
  if (name.types.empty() || !kLayouts.contains(name.types.front())) return std::nullopt;
  name.types.erase(name.types.begin());
  return name;
}

bool is_among(std::string_view kind, std::initializer_list<std::string_view> kinds) {
  return std::ranges::count(kinds, kind) > 0;
}

bool is_projection(const OperatorName& name) { return name.kind.ends_with("Fully Connected"); }
bool is_batched(const OperatorName& name) { return name.kind == "Batch Matrix Multiply"; }

// Only constant weights are quantised ahead of time.
bool has_quantised_weights(const OperatorName& name) {
  return !name.types.empty() && name.types.back().ends_with('W');
}

bool names_other_part(std::string_view node) {
  const Part part = part_of_weight(node, true);
  return part != Part::kOther && part != Part::kAttention;
}

std::optional<OpTraits> operator_traits(std::string_view op, std::string_view node) {
  const std::optional<OperatorName> name = parse_operator(op);
  if (!name) return std::nullopt;
  const std::string_view kind = name->kind;
  if (is_projection(*name) || is_batched(*name) || kind.ends_with("onvolution")) {
    // A product of two activations is attention's, unless its node's name says otherwise.
    const bool attends =
        is_batched(*name) && !has_quantised_weights(*name) && !names_other_part(node);
    return OpTraits{.multiplies = true, .attends = attends, .belongs_on_gpu = true};
  }
  if (kind == "Softmax") return OpTraits{.attends = !names_other_part(node)};
  // These prepare the input of the multiplication that follows.
  if (kind == "Convert" || kind == "Pack LH") return OpTraits{};
  const bool reduces = is_among(kind, {"Mean", "Mean Squared", "Sum Squared", "Normalize"});
  return OpTraits{.scales_or_shifts = is_among(kind, {"Add", "Divide", "Multiply", "Square",
                                                      "Reciprocal Square Root", "Square Root"}),
                  .stands_alone = true,
                  .sums_over = reduces ? 1U : 0U};
}

// Of an element: "QB4W" has 4 bits, and "PF32" 32. In "BF16_F32", the first type is the inputs'.
double bytes_of_type(std::string_view type) {
  double bits = 0;
  for (const char letter : type.substr(0, type.find('_'))) {
    if (letter >= '0' && letter <= '9') bits = 10 * bits + (letter - '0');
  }
  return bits / 8;
}

// A quantised input may have been rounded by the op itself, and a trace then shows it as floats.
double activation_bytes(const trace::Tensor& tensor, const trace::Definitions& defined) {
  return elements_of(tensor) * std::max(1.0, float_bytes(tensor, defined));
}

std::optional<OpCost> multiplication_cost(const trace::Kernel& kernel, const OperatorName& name,
                                          const trace::Definitions& defined) {
  const trace::Tensor& input = kernel.inputs[0];
  const trace::Tensor* weights = kernel.inputs.size() > 1 ? &kernel.inputs[1] : nullptr;
  if (name.types.empty() || input.dims.empty() || kernel.output.dims.empty() ||
      elements_of(input) * elements_of(kernel.output) == 0 ||
      (is_batched(name) && weights == nullptr))
    return std::nullopt;
  const auto depth = static_cast<double>(input.dims[0]);
  const auto columns = static_cast<double>(kernel.output.dims[0]);
  const double count =
      is_batched(name) && weights != nullptr ? elements_of(*weights) : depth * columns;
  const std::string_view type = has_quantised_weights(name) ? name.types.back() : name.types[0];
  double streamed = count * bytes_of_type(type);
  // A block's scale has 16 bits.
  if (type.starts_with("QB") && weights != nullptr && weights->dims.size() == 3 &&
      weights->dims[0] > 0)
    streamed += 2 * count / static_cast<double>(weights->dims[0]);
  const bool is_constant = name.kind == "Fully Connected" || has_quantised_weights(name);
  const double input_size = bytes_of_type(name.types[0]);
  OpCost cost{
      2 * depth * elements_of(kernel.output),
      streamed + activation_bytes(input, defined) + activation_bytes(kernel.output, defined),
      streamed, input_size == 1 ? Arithmetic::kBytes : arithmetic_of(input_size),
      is_constant ? streamed : 0};
  if (is_constant && weights != nullptr) cost.weight_type = weights->type;
  // The scores have a column for each key, and the product with the values sums over them.
  if (is_batched(name) && !is_constant) cost.keys = std::max(depth, columns);
  return cost;
}

std::optional<OpCost> operator_cost(const trace::Kernel& kernel, double /*positions*/,
                                    const trace::Definitions& defined) {
  const std::optional<OperatorName> name = parse_operator(defined[kernel.op]);
  if (!name || kernel.inputs.empty()) return std::nullopt;
  if (is_projection(*name) || is_batched(*name)) return multiplication_cost(kernel, *name, defined);
  if (!is_among(name->kind, {"Add", "ApproxGELU", "Clamp", "Convert", "Divide", "Exp", "GELU",
                             "Multiply", "Negate", "Reciprocal Square Root", "Sigmoid", "Softmax",
                             "Square", "Square Root", "Subtract", "TanH"}))
    return std::nullopt;
  return elementwise_cost(kernel, defined);
}

}  // namespace

Engine describe() {
  return {.name = "XNNPACK", .ops = {.traits_of = operator_traits, .cost_of = operator_cost}};
}

}  // namespace lmprof::engines::xnnpack
