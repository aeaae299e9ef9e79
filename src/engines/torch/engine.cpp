// Describes PyTorch, with Hugging Face's transformers.
#include "engines/engine.h"

#include <set>

#include "engines/dense.h"

namespace lmprof::engines::torch {
namespace {

constexpr std::string_view kPrefix = "aten::";

std::optional<OpTraits> aten_traits(std::string_view op, std::string_view /*node*/) {
  static const std::set<std::string_view> kPassOn = {"_reshape_alias",
                                                     "_unsafe_view",
                                                     "alias",
                                                     "as_strided",
                                                     "contiguous",
                                                     "detach",
                                                     "empty",
                                                     "empty_like",
                                                     "empty_strided",
                                                     "expand",
                                                     "linear",
                                                     "matmul",
                                                     "narrow",
                                                     "permute",
                                                     "reshape",
                                                     "resolve_conj",
                                                     "scaled_dot_product_attention",
                                                     "select",
                                                     "slice",
                                                     "split",
                                                     "squeeze",
                                                     "t",
                                                     "to",
                                                     "transpose",
                                                     "unsqueeze",
                                                     "view"};
  if (op.starts_with("quantized::linear")) return OpTraits{.multiplies = true};
  if (!op.starts_with(kPrefix)) return std::nullopt;
  op.remove_prefix(kPrefix.size());
  const bool attends = op.starts_with("_scaled_dot_product");
  return OpTraits{.multiplies = op.ends_with("mm") || op.ends_with("_linear") || op.ends_with("mv"),
                  .attends = attends,
                  .is_fused_attention = attends,
                  .is_for_training = op.starts_with("bernoulli") || op == "native_dropout",
                  .only_passes_on = kPassOn.contains(op)};
}

// The inputs are the query, the keys and the values, each of [width, tokens, heads, batch]. A
// prompt skips the half that its mask hides.
std::optional<OpCost> attention_cost(const std::vector<trace::Tensor>& inputs,
                                     const trace::Definitions& defined) {
  if (inputs.size() < 3 || inputs[0].dims.size() != 4 || inputs[1].dims.size() != 4)
    return std::nullopt;
  const double size = float_bytes(inputs[0], defined);
  const auto tokens = static_cast<double>(inputs[0].dims[1]);
  const auto keys = static_cast<double>(inputs[1].dims[1]);
  const double positions = tokens <= keys ? keys - (tokens - 1) / 2 : keys;
  const double cache_bytes = (elements_of(inputs[1]) + elements_of(inputs[2])) * size;
  if (cache_bytes == 0) return std::nullopt;
  OpCost cost{4 * positions * elements_of(inputs[0]),
              cache_bytes + 2 * elements_of(inputs[0]) * size, cache_bytes, arithmetic_of(size)};
  cost.keys = keys;
  return cost;
}

std::optional<OpCost> aten_cost(const trace::Kernel& kernel, double /*positions*/,
                                const trace::Definitions& defined) {
  static const std::set<std::string_view> kElementwise = {
      "_softmax", "add", "add_", "div",   "div_",    "gelu", "mul", "mul_", "native_layer_norm",
      "neg",      "pow", "relu", "rsqrt", "sigmoid", "silu", "sub", "sum",  "tanh"};
  std::string_view op = defined[kernel.op];
  const std::vector<trace::Tensor>& inputs = kernel.inputs;
  if (!op.starts_with(kPrefix)) return std::nullopt;
  op.remove_prefix(kPrefix.size());
  if (kElementwise.contains(op)) return elementwise_cost(kernel, defined);
  if (op.starts_with("_scaled_dot_product") && !op.ends_with("math"))
    return attention_cost(inputs, defined);
  const std::size_t first = op == "addmm" ? 1 : 0;  // behind the bias
  if ((op != "mm" && op != "addmm") || inputs.size() < first + 2 ||
      inputs[first + 1].dims.size() != 2)
    return std::nullopt;
  return projection_cost(inputs[first], static_cast<double>(inputs[first + 1].dims[0]), defined);
}

// PEFT wraps a module, and keeps it as `base_layer`.
std::optional<std::string_view> peft_wrapper(std::string_view node) {
  constexpr std::string_view kWrapped = ".base_layer";
  if (!node.ends_with(kWrapped)) return std::nullopt;
  return node.substr(0, node.size() - kWrapped.size());
}

std::string advise(const Remedy& remedy, const Setup& /*setup*/) {
  switch (remedy.change) {
    case Change::kMoreThreads:
    case Change::kFewerThreads:
      return "Try OMP_NUM_THREADS=" + std::to_string(remedy.threads) +
             ", or the same with torch.set_num_threads().";
    case Change::kKvCache:
      return "Pass use_cache=True to generate(). Training often leaves it off in the model's "
             "config.";
    case Change::kPromptCache:
      return "Keep the KV cache of the shared start, and pass it as past_key_values.";
    case Change::kSmallerCache:
      return "Give a static cache a smaller max_cache_len, or use the default cache.";
    case Change::kStopAtEnd:
      return "Pass the token with which the chat template ends a turn in eos_token_id.";
    case Change::kOneBeam:
      return "Try num_beams=1. The model's generation_config may ask for more.";
    case Change::kWiderFloats:
      return "Load the model with dtype=torch.float32, if twice the memory is free.";
    case Change::kMergeAdapter:
      return "Merge it into the weights, with PEFT's merge_and_unload().";
    default:
      return {};
  }
}

}  // namespace

Engine describe() {
  return {.name = "PyTorch",
          .is_seen_in_python = true,
          .attachable_libraries = {"libtorch_python"},
          .obeys_omp_num_threads = true,
          .ops = {.traits_of = aten_traits, .cost_of = aten_cost, .adapter_around = peft_wrapper},
          .advise = advise};
}

}  // namespace lmprof::engines::torch
