// Describes ONNX Runtime, with or without onnxruntime-genai.
#include "engines/engine.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "engines/dense.h"

namespace lmprof::engines::onnxruntime {
namespace {

std::optional<Outlook> examine(const ProgramFiles& program) {
  if (!program.has_slot("OrtGetApiBase") && !program.has_slot("OgaCreateGenerator"))
    return std::nullopt;
  return Outlook{"ONNX Runtime", "phases with token counts, and every node"};
}

std::optional<OpTraits> node_traits(std::string_view op, std::string_view /*node*/) {
  for (const char* part : {"MatMul", "Gemm", "Attention", "Conv", "MoE"}) {
    if (op.find(part) == std::string_view::npos) continue;
    const bool attends = op.ends_with("Attention");
    return OpTraits{.multiplies = !attends, .attends = attends, .belongs_on_gpu = true};
  }
  return std::nullopt;
}

// Of a tensor of floats or of 8-bit or 32-bit integers.
double bytes_of(const trace::Tensor& tensor, const trace::Definitions& defined) {
  const std::string& type = defined[tensor.type];
  const double size = type.ends_with("int8") ? 1
                      : type == "int32"      ? 4
                                             : float_bytes(tensor, defined);
  return size * elements_of(tensor);
}

OpCost quantised_cost(const trace::Kernel& kernel, double weight_bytes,
                      const trace::Definitions& defined) {
  return {2 * static_cast<double>(kernel.inputs[0].dims[0]) * elements_of(kernel.output),
          weight_bytes + bytes_of(kernel.inputs[0], defined) + bytes_of(kernel.output, defined),
          weight_bytes, Arithmetic::kBytes, weight_bytes};
}

// The weights are [bytes of a block, blocks, columns] where the runtime has not packed them. From
// the model's file, the probe adds them as q4[block size, blocks, columns], or as q4_acc4[...] with
// an accuracy level. Each block has a scale of the input's type, and perhaps a zero point.
std::optional<OpCost> blockwise_cost(const trace::Kernel& kernel,
                                     const trace::Definitions& defined) {
  const trace::Tensor& input = kernel.inputs[0];
  const trace::Tensor& stated = kernel.inputs.back();
  const std::string& type = defined[stated.type];
  const bool is_stated = type.starts_with('q') && type.size() > 1 && stated.dims.size() == 3;
  const bool is_packed = kernel.inputs.size() < 2 || defined[kernel.inputs[1].type] != "uint8" ||
                         kernel.inputs[1].dims.size() != 3;
  if (is_packed && !is_stated) return std::nullopt;
  const trace::Tensor& weights = is_stated ? stated : kernel.inputs[1];
  if (weights.dims[2] != kernel.output.dims[0] || elements_of(weights) == 0) return std::nullopt;
  const double blocks = elements_of(weights) / static_cast<double>(weights.dims[0]);
  double bytes = elements_of(weights) * (is_stated ? (type[1] - '0') / 8.0 : 1) +
                 blocks * float_bytes(input, defined);
  for (std::size_t place = is_packed ? 1 : 2; place < kernel.inputs.size(); ++place) {
    if (defined[kernel.inputs[place].type] == "uint8") bytes += elements_of(kernel.inputs[place]);
  }
  OpCost cost = quantised_cost(kernel, bytes, defined);
  // Weights that the runtime could not pack take a slow path at any accuracy level.
  if (is_packed) cost.weight_type = stated.type;
  cost.widens_weights = is_packed && type.starts_with("q4") && type != "q4_acc4" &&
                        defined[input.type] == "float" && defined[kernel.backend] == "CPU";
  return cost;
}

// These take a byte for each weight. One of them may also multiply two batches of activations.
std::optional<OpCost> integer_cost(const trace::Kernel& kernel, const trace::Definitions& defined) {
  const std::vector<std::uint64_t>& input = kernel.inputs[0].dims;
  const std::vector<std::uint64_t>& output = kernel.output.dims;
  const auto is_batch = [](const trace::Tensor& tensor) { return tensor.dims.size() > 2; };
  if (!std::equal(input.begin() + 1, input.end(), output.begin() + 1, output.end()) ||
      std::any_of(kernel.inputs.begin() + 1, kernel.inputs.end(), is_batch))
    return std::nullopt;
  return quantised_cost(kernel, static_cast<double>(input[0]) * static_cast<double>(output[0]),
                        defined);
}

// What attention's shapes say about its keys and values.
struct Attended {
  double length = 0;         // of the buffer, with the new positions
  double bytes = 0;          // of one position's key and value
  bool has_padding = false;  // so that only the batch's depth tells how much is in use
  bool is_causal = false;
};

// The query and the output are [width, tokens, batch], and a cache is [head's width, positions,
// heads, batch]. Inputs that the node doesn't use are not listed. The probe adds the mask, for a
// node that it found in the model's file; any other may have a sliding window.
std::optional<Attended> attended_by(const trace::Kernel& kernel,
                                    const trace::Definitions& defined) {
  const std::string& op = defined[kernel.op];
  const std::vector<trace::Tensor>& inputs = kernel.inputs;
  if ((op != "GroupQueryAttention" && op != "MultiHeadAttention") || inputs.size() < 3 ||
      inputs[0].dims.size() != 3 || kernel.output.dims.size() != 3)
    return std::nullopt;
  const std::string& mask = defined[inputs.back().type];
  if (mask != "causal" && mask != "unmasked") return std::nullopt;
  const bool is_causal = mask == "causal";
  const auto is_cache = [](const trace::Tensor& tensor) { return tensor.dims.size() == 4; };
  const auto dim = [](const trace::Tensor& tensor, std::size_t axis) {
    return static_cast<double>(tensor.dims[axis]);
  };
  const trace::Tensor& keys = inputs[1];
  if (op == "GroupQueryAttention") {
    const auto past = std::ranges::find_if(inputs, is_cache);
    if (past == inputs.end()) return std::nullopt;
    // A quantised cache's shape counts bytes.
    const double size = std::max(1.0, float_bytes(*past, defined));
    return Attended{dim(*past, 1) + dim(inputs[0], 1), 2 * dim(*past, 0) * dim(*past, 2) * size,
                    true, is_causal};
  }
  const double bytes = (dim(inputs[0], 0) + dim(kernel.output, 0)) * float_bytes(keys, defined);
  // An encoder's keys, which were kept.
  if (is_cache(keys)) return Attended{dim(keys, 1), bytes, false, is_causal};
  if (keys.dims.size() != 3) return std::nullopt;
  // Past keys and values are the last two such tensors: a bias on the scores may come before them.
  const auto past = std::find_if(inputs.rbegin(), inputs.rend(), is_cache);
  if (past == inputs.rend() || !is_cache(past[1]))
    return Attended{dim(keys, 1), bytes, false, is_causal};
  // An input behind them gives the length in use of a buffer that is written in place.
  return Attended{dim(*past, 1) + dim(keys, 1), bytes, past != inputs.rbegin() + 1, is_causal};
}

std::optional<CacheUse> attention_cache_use(const trace::Kernel& kernel,
                                            const trace::Definitions& defined) {
  const std::optional<Attended> attended = attended_by(kernel, defined);
  if (!attended || !attended->has_padding) return std::nullopt;
  return CacheUse{true, static_cast<std::uint64_t>(std::min(attended->length, 1e18))};
}

// A token of a prompt attends to fewer positions than the prompt reads, if the mask is causal.
std::optional<OpCost> attention_cost(const trace::Kernel& kernel, const Attended& attended,
                                     double positions, const trace::Definitions& defined) {
  const double size = float_bytes(kernel.inputs[0], defined);
  const auto tokens = static_cast<double>(kernel.output.dims[1]);
  const double hidden = (tokens - 1) / 2;
  if (size == 0 || (attended.has_padding && !(positions > 0))) return std::nullopt;
  const double read = attended.has_padding ? std::max(positions + hidden, tokens) : attended.length;
  if (!attended.is_causal) {
    positions = read;
  } else if (!attended.has_padding) {
    positions = tokens <= read ? read - hidden : read;
  }
  const double streamed = read * attended.bytes * static_cast<double>(kernel.output.dims[2]);
  return OpCost{4 * positions * elements_of(kernel.output),
                streamed + 2 * elements_of(kernel.output) * size, streamed, arithmetic_of(size)};
}

// The profile leaves out weights that the runtime has packed, so their shape comes from the output.
std::optional<OpCost> node_cost(const trace::Kernel& kernel, double positions,
                                const trace::Definitions& defined) {
  static const std::set<std::string> kElementwise = {"Add",
                                                     "Div",
                                                     "FastGelu",
                                                     "Gelu",
                                                     "LayerNormalization",
                                                     "Mul",
                                                     "QuickGelu",
                                                     "Relu",
                                                     "Sigmoid",
                                                     "SimplifiedLayerNormalization",
                                                     "SkipLayerNormalization",
                                                     "SkipSimplifiedLayerNormalization",
                                                     "Softmax",
                                                     "Sub",
                                                     "Tanh"};
  static const std::set<std::string> kOnIntegers = {
      "DynamicQuantizeMatMul", "MatMulInteger", "MatMulIntegerToFloat", "QGemm", "QLinearMatMul"};
  const std::string& op = defined[kernel.op];
  if (kernel.inputs.empty() || kernel.output.dims.empty()) return std::nullopt;
  if (kElementwise.contains(op)) return elementwise_cost(kernel, defined);
  if (kernel.inputs[0].dims.empty() || elements_of(kernel.inputs[0]) == 0) return std::nullopt;
  if (op == "MatMulNBits") return blockwise_cost(kernel, defined);
  if (kOnIntegers.contains(op)) return integer_cost(kernel, defined);
  if (const auto attended = attended_by(kernel, defined))
    return attention_cost(kernel, *attended, positions, defined);
  const bool has_weights = kernel.inputs.size() == 1 || kernel.inputs[1].dims.size() <= 2;
  if ((op != "MatMul" && op != "Gemm") || !has_weights) return std::nullopt;
  return projection_cost(kernel.inputs[0], static_cast<double>(kernel.output.dims[0]), defined);
}

std::string advise(const Remedy& remedy, const Setup& /*setup*/) {
  if (remedy.change == Change::kMoreThreads || remedy.change == Change::kFewerThreads)
    return "Try intra_op_num_threads = " + std::to_string(remedy.threads) + ".";
  if (remedy.change == Change::kIntegerArithmetic)
    return "Set accuracy_level=4 on its MatMulNBits nodes, or quantise it again with that option "
           "of MatMulNBitsQuantizer or of onnxruntime-genai's model builder. Activations are then "
           "rounded to 8 bits, so check the answers.";
  if (remedy.change != Change::kGetGpuBackend) return {};
  return "See whether onnxruntime.get_available_providers() lists it. If not, install the package "
         "that has it. If so, its libraries did not load, or it has none of the model's ops.";
}

}  // namespace

Engine describe() {
  return {
      .name = "ONNX Runtime",
      .is_seen_in_python = true,
      .is_seen_through_library = true,
      .examine = examine,
      .ops = {.traits_of = node_traits, .cost_of = node_cost, .cache_use_of = attention_cache_use},
      .cpu_providers = {"CPU", "Azure"},
      .advise = advise};
}

}  // namespace lmprof::engines::onnxruntime
