// Classifies ggml's ops, and estimates their FLOPs and memory traffic from tensor shapes and types.
#include "engines/ggml/ops.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace lmprof::engines::ggml {
namespace {

constexpr std::string_view kMultiplication = "MUL_MAT";
constexpr std::string_view kExpertMultiplication = "MUL_MAT_ID";
constexpr std::string_view kFlashAttention = "FLASH_ATTN_EXT";
constexpr std::string_view kLookup = "GET_ROWS";

// Bytes per element. For a quantised type, that is a block's bytes divided by its weights.
const std::map<std::string, double>& bytes_by_type() {
  static const std::map<std::string, double> kBytes = {{"f64", 8},
                                                       {"i64", 8},
                                                       {"f32", 4},
                                                       {"i32", 4},
                                                       {"f16", 2},
                                                       {"bf16", 2},
                                                       {"i16", 2},
                                                       {"i8", 1},
                                                       {"f8_e4m3", 1},
                                                       {"q1_0", 18. / 128},
                                                       {"q2_0", 18. / 64},
                                                       {"q4_0", 18. / 32},
                                                       {"q4_1", 20. / 32},
                                                       {"q5_0", 22. / 32},
                                                       {"q5_1", 24. / 32},
                                                       {"q8_0", 34. / 32},
                                                       {"iq4_nl", 18. / 32},
                                                       {"mxfp4", 17. / 32},
                                                       {"nvfp4", 36. / 64},
                                                       {"q2_K", 84. / 256},
                                                       {"q3_K", 110. / 256},
                                                       {"q4_K", 144. / 256},
                                                       {"q5_K", 176. / 256},
                                                       {"q6_K", 210. / 256},
                                                       {"q8_K", 292. / 256},
                                                       {"iq1_s", 50. / 256},
                                                       {"iq1_m", 56. / 256},
                                                       {"iq2_xxs", 66. / 256},
                                                       {"iq2_xs", 74. / 256},
                                                       {"iq2_s", 82. / 256},
                                                       {"iq3_xxs", 98. / 256},
                                                       {"iq3_s", 110. / 256},
                                                       {"iq4_xs", 136. / 256},
                                                       {"tq1_0", 54. / 256},
                                                       {"tq2_0", 66. / 256}};
  return kBytes;
}

std::uint64_t length_of(const trace::Tensor& tensor, std::size_t axis) {
  return axis < tensor.dims.size() ? tensor.dims[axis] : 1;
}

struct Operand {
  const trace::Tensor* tensor;
  double element_bytes;
  Arithmetic arithmetic;

  double dim(std::size_t axis) const { return static_cast<double>(length_of(*tensor, axis)); }
  double elements() const { return dim(0) * dim(1) * dim(2) * dim(3); }
  double bytes() const { return elements() * element_bytes; }
};

std::optional<Operand> operand_of(const trace::Tensor& tensor, const trace::Definitions& defined) {
  const std::string& type = defined[tensor.type];
  const auto found = bytes_by_type().find(type);
  if (found == bytes_by_type().end()) return std::nullopt;
  return Operand{&tensor, found->second,
                 found->second < 2    ? Arithmetic::kBytes
                 : found->second == 2 ? Arithmetic::kHalf
                                      : Arithmetic::kFloat};
}

// `used` is the fraction of `weights` that is read.
OpCost multiplication(const Operand& weights, const Operand& input, const Operand& output,
                      double used) {
  const double streamed = weights.bytes() * used;
  return {2 * weights.dim(0) * output.elements(), streamed + input.bytes() + output.bytes(),
          streamed, weights.arithmetic};
}

// The fraction of the experts that a batch needs if each token chooses at random. Exact for one
// token.
double experts_used(const Operand& experts, const Operand& choices) {
  return 1 - std::pow(1 - std::min(1.0, choices.dim(0) / experts.dim(2)), choices.dim(1));
}

// The KV cache is padded and the op skips masked positions, so only `positions` of them count.
OpCost attention(const Operand& query, const Operand& keys, const Operand& values,
                 const Operand& output, double positions) {
  const double streamed = (keys.bytes() + values.bytes()) * positions / keys.dim(1);
  return {2 * positions * (query.elements() + output.elements()),
          streamed + query.bytes() + output.bytes(), streamed, keys.arithmetic};
}

double bytes_of_all(const std::vector<Operand>& operands) {
  double bytes = 0;
  for (const Operand& operand : operands) bytes += operand.bytes();
  return bytes;
}

// The cost of a recurrent op, which updates every element of a state for each token. Its output
// holds the tokens' values and then the new states.
std::optional<OpCost> recurrence(const std::string& op, const std::vector<Operand>& in,
                                 const Operand& output) {
  struct Recurrence {
    std::size_t values;  // the operand that has the shape of the tokens' values
    std::size_t width;   // the one whose rows are as long as the state's
    double flops;        // for an element of the state, in one token
  };
  static const std::map<std::string, Recurrence> kRecurrences = {{"SSM_SCAN", {1, 0, 5}},
                                                                 {"GATED_LINEAR_ATTN", {1, 0, 5}},
                                                                 {"GATED_DELTA_NET", {2, 2, 7}},
                                                                 {"RWKV_WKV6", {1, 0, 7}},
                                                                 {"RWKV_WKV7", {0, 0, 9}}};
  const auto found = kRecurrences.find(op);
  if (found == kRecurrences.end() || in.size() < 3) return std::nullopt;
  const auto& [values, width, flops] = found->second;
  // The old states and the values are as large as the output. SSM_SCAN's first operand has the
  // states of all sequences, of which it reads those in the batch.
  const double others =
      bytes_of_all(in) - in[values].bytes() - (op == "SSM_SCAN" ? in[0].bytes() : 0);
  return OpCost{.flops = flops * in[width].dim(0) * in[values].elements(),
                .bytes = 2 * output.bytes() + others};
}

bool is_elementwise(const std::string& op) {
  static const std::set<std::string> kElementwise = {
      "ABS",        "ADD",        "CLAMP",     "CUMSUM",      "DIV",      "ELU",
      "EXP",        "GEGLU",      "GEGLU_ERF", "GEGLU_QUICK", "GELU",     "GELU_ERF",
      "GELU_QUICK", "GROUP_NORM", "L2_NORM",   "LOG",         "MEAN",     "MUL",
      "NEG",        "NORM",       "REGLU",     "RELU",        "RMS_NORM", "RMS_NORM+MUL",
      "ROPE",       "SCALE",      "SIGMOID",   "SILU",        "SOFTPLUS", "SOFT_MAX",
      "SQR",        "SQRT",       "SUB",       "SUM_ROWS",    "SWIGLU",   "SWIGLU_CLAMP",
      "SWIGLU_OAI", "TANH",       "XIELU"};
  return kElementwise.contains(op);
}

std::optional<OpTraits> node_traits(std::string_view op, std::string_view node) {
  const bool multiplies = op.starts_with(kMultiplication);
  // Without flash attention, attention is several nodes whose names start alike.
  const bool attends = op == kFlashAttention || node.starts_with("kq");
  // A norm leaves its gain and its bias to the next two ops.
  const bool scales_or_shifts = op == "MUL" || op == "ADD";
  if (!multiplies && !attends && !scales_or_shifts && op != kLookup) return std::nullopt;
  return OpTraits{.multiplies = multiplies,
                  .attends = attends,
                  .is_fused_attention = op == kFlashAttention,
                  .looks_up_embeddings = op == kLookup,
                  .belongs_on_gpu = multiplies || op == kFlashAttention,
                  .scales_or_shifts = scales_or_shifts};
}

// Attention's SOFT_MAX and MUL_MAT are recognised by their axis of heads. Those on weights or on an
// expert router's scores have no such axis.
std::optional<CacheUse> node_cache_use(const trace::Kernel& kernel,
                                       const trace::Definitions& defined) {
  const std::string& op = defined[kernel.op];
  if (op == kFlashAttention)
    return CacheUse{true, kernel.inputs.size() > 1 ? length_of(kernel.inputs[1], 1) : 0};
  if ((op != "SOFT_MAX" && op != kMultiplication) || length_of(kernel.output, 2) <= 1)
    return std::nullopt;
  return CacheUse{false, op == "SOFT_MAX" ? length_of(kernel.output, 0) : 0};
}

double weight_bytes_of(const trace::Kernel& kernel, const trace::Definitions& defined) {
  const std::string& op = defined[kernel.op];
  const std::optional<Operand> weights =
      kernel.inputs.empty() ? std::nullopt : operand_of(kernel.inputs[0], defined);
  if (!weights || weights->elements() == 0) return 0;
  if (op == kExpertMultiplication && kernel.inputs.size() == 3) {
    const auto chosen = static_cast<double>(length_of(kernel.inputs[2], 0));
    return weights->bytes() * std::min(1.0, chosen / weights->dim(2));
  }
  // Without flash attention the KV cache is multiplied too, head by head.
  const bool is_cache = weights->dim(2) > 1 ||
                        (defined[kernel.name].starts_with("kq") && length_of(kernel.output, 2) > 1);
  return op == kMultiplication && !is_cache ? weights->bytes() : 0;
}

std::optional<OpCost> work_of(const trace::Kernel& kernel, double positions,
                              const trace::Definitions& defined) {
  const std::optional<Operand> output = operand_of(kernel.output, defined);
  if (!output || output->elements() == 0 || kernel.inputs.empty()) return std::nullopt;
  std::vector<Operand> in;
  for (const trace::Tensor& tensor : kernel.inputs) {
    const std::optional<Operand> input = operand_of(tensor, defined);
    if (!input || input->elements() == 0) return std::nullopt;
    in.push_back(*input);
  }
  const std::string& op = defined[kernel.op];
  if (op == kMultiplication && in.size() == 2) return multiplication(in[0], in[1], *output, 1);
  if (op == kExpertMultiplication && in.size() == 3)
    return multiplication(in[0], in[1], *output, experts_used(in[0], in[2]));
  if (op == kFlashAttention && in.size() == 3 && !std::isnan(positions))
    return attention(in[0], in[1], in[2], *output, positions);
  // These touch only the rows that they move.
  if (op == kLookup)
    return OpCost{.bytes = output->elements() * in[0].element_bytes + output->bytes()};
  if (op == "SET_ROWS" || op == "CPY" || op == "CONT")
    return OpCost{.bytes = in[0].bytes() + in[0].elements() * output->element_bytes};
  if (op == "CONCAT" || op == "REPEAT" || op == "PAD")
    return OpCost{.bytes = bytes_of_all(in) + output->bytes()};
  if (op == "ADD_ID") return OpCost{.flops = output->elements(), .bytes = 3 * output->bytes()};
  if (op == "SSM_CONV" && in.size() == 2) {
    return OpCost{.flops = 2 * in[1].dim(0) * output->elements(),
                  .bytes = bytes_of_all(in) + output->bytes()};
  }
  if (is_elementwise(op))
    return OpCost{.flops = in[0].elements(), .bytes = bytes_of_all(in) + output->bytes()};
  return recurrence(op, in, *output);
}

std::optional<OpCost> node_cost(const trace::Kernel& kernel, double positions,
                                const trace::Definitions& defined) {
  std::optional<OpCost> cost = work_of(kernel, positions, defined);
  if (cost) cost->weight_bytes = weight_bytes_of(kernel, defined);
  if (cost && cost->weight_bytes > 0) cost->weight_type = kernel.inputs[0].type;
  return cost;
}

}  // namespace

double bytes_of_type(const std::string& type) {
  const auto found = bytes_by_type().find(type);
  return found != bytes_by_type().end() ? found->second : 0;
}

constinit const Ops kOps = {node_traits, node_cost, node_cache_use};

}  // namespace lmprof::engines::ggml
