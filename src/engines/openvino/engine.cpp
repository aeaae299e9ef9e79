// Describes OpenVINO GenAI, and the nodes of OpenVINO's CPU plugin.
#include "engines/engine.h"

#include <algorithm>
#include <limits>
#include <map>

#include "engines/dense.h"
#include "facts/facts.h"

namespace lmprof::engines::openvino {
namespace {

constexpr char kLibrary[] = "libopenvino_genai";

std::optional<Outlook> examine(const ProgramFiles& program) {
  const auto is_genai = [](const std::string& library) { return library.starts_with(kLibrary); };
  if (std::ranges::none_of(program.libraries, is_genai)) return std::nullopt;
  return Outlook{"OpenVINO GenAI",
                 "phases with token counts, and from 2026.4 every node on the CPU"};
}

bool is_attention(std::string_view op) {
  return op == "PagedAttentionExtension" || op == "ScaledDotProductAttention" ||
         op == "ScaledDotProductAttentionWithKVCache";
}

// The last two are several multiplications in one node, on CPUs with AMX.
bool is_projection(std::string_view op) {
  return op.starts_with("FullyConnected") || op == "QKVProjection" || op == "LLMMLP";
}

std::optional<OpTraits> node_traits(std::string_view op, std::string_view /*node*/) {
  // It does none of the node's arithmetic.
  if (op.ends_with(" (prepare)")) return OpTraits{.only_passes_on = true};
  if (is_attention(op))
    return OpTraits{.attends = true, .is_fused_attention = true, .belongs_on_gpu = true};
  if (is_projection(op)) return OpTraits{.multiplies = true, .belongs_on_gpu = true};
  // It changes a type, and is no convolution.
  if (op == "Convert") return OpTraits{};
  return std::nullopt;
}

// Of an element. 0 for a type that is not OpenVINO's.
double element_bytes(const trace::Tensor& tensor, const trace::Definitions& defined) {
  static const std::map<std::string, double> kBytes = {
      {"f32", 4},    {"f16", 2},    {"bf16", 2},   {"i8", 1},      {"u8", 1},
      {"f8e4m3", 1}, {"f8e5m2", 1}, {"f8e8m0", 1}, {"f4e2m1", .5}, {"i4", .5},
      {"u4", .5},    {"nf4", .5},   {"u2", .25}};
  const auto found = kBytes.find(defined[tensor.type]);
  return found != kBytes.end() ? found->second : 0;
}

// The inputs are the activations, the weights, and then any bias, scales and zero points. The
// plugin repacks weights that are wider than the activations, so it reads them at that width.
std::optional<OpCost> fully_connected_cost(const trace::Kernel& kernel,
                                           const trace::Definitions& defined) {
  const trace::Tensor& input = kernel.inputs[0];
  const trace::Tensor& weights = kernel.inputs[1];
  const double size = element_bytes(input, defined);
  const double weight_size = std::min(size, element_bytes(weights, defined));
  if (weight_size == 0 || input.dims.empty() ||
      elements_of(weights) != static_cast<double>(input.dims[0] * kernel.output.dims[0]))
    return std::nullopt;
  double weight_bytes = elements_of(weights) * weight_size;
  for (auto more = kernel.inputs.begin() + 2; more != kernel.inputs.end(); ++more)
    weight_bytes += elements_of(*more) * element_bytes(*more, defined);
  return OpCost{2 * static_cast<double>(input.dims[0]) * elements_of(kernel.output),
                weight_bytes + elements_of(input) * size +
                    elements_of(kernel.output) * element_bytes(kernel.output, defined),
                weight_bytes, weight_size < 2 ? Arithmetic::kBytes : arithmetic_of(size),
                weight_bytes};
}

// The inputs are the batch's queries, keys and values. The probe adds one with the type of the KV
// cache, whose length is the number of sequences.
bool reads_cache(const trace::Kernel& kernel, const trace::Definitions& defined) {
  return is_attention(defined[kernel.op]) && defined[kernel.backend] == "CPU" &&
         kernel.inputs.size() == 4 && kernel.inputs[3].dims.size() == 1;
}

std::optional<CacheUse> attention_cache_use(const trace::Kernel& kernel,
                                            const trace::Definitions& defined) {
  if (!reads_cache(kernel, defined)) return std::nullopt;
  // The cache grows with the context, so it limits nothing.
  return CacheUse{.skips_masked = true, .length = std::numeric_limits<std::uint32_t>::max()};
}

std::optional<OpCost> attention_cost(const trace::Kernel& kernel, double positions,
                                     const trace::Definitions& defined) {
  const trace::Tensor& queries = kernel.inputs[0];
  const auto sequences = static_cast<double>(kernel.inputs[3].dims[0]);
  const double size = float_bytes(queries, defined);
  const double cache_size = element_bytes(kernel.inputs[3], defined);
  // Paged queries are [width, tokens]. Others are [head's width, tokens, heads, sequences], unless
  // the plugin has fused their transposition, which a prompt's shapes don't show.
  const bool is_paged = queries.dims.size() == 2;
  if (size == 0 || cache_size == 0 || sequences == 0 || !(positions > 0) ||
      (!is_paged && queries.dims.size() != 4) || queries.dims[1] == 0)
    return std::nullopt;
  const double tokens = static_cast<double>(queries.dims[1]) / (is_paged ? sequences : 1);
  const double new_keys = elements_of(kernel.inputs[1]) + elements_of(kernel.inputs[2]);
  const double streamed = (positions + (tokens - 1) / 2) * new_keys / tokens * cache_size;
  return OpCost{4 * positions * elements_of(queries),
                streamed + (2 * elements_of(queries) + new_keys) * size, streamed,
                arithmetic_of(size)};
}

std::optional<OpCost> node_cost(const trace::Kernel& kernel, double positions,
                                const trace::Definitions& defined) {
  const std::string& op = defined[kernel.op];
  if (kernel.inputs.empty() || kernel.output.dims.empty() || defined[kernel.backend] != "CPU")
    return std::nullopt;
  if (op.starts_with("FullyConnected") && kernel.inputs.size() > 1)
    return fully_connected_cost(kernel, defined);
  if (reads_cache(kernel, defined)) return attention_cost(kernel, positions, defined);
  if (op == "RMS" || op == "RoPE" || op == "Multiply" || op == "Swish")
    return elementwise_cost(kernel, defined);
  return std::nullopt;
}

std::string advise(const Remedy& remedy, const Setup& setup) {
  using enum Change;
  const bool is_paged = setup.fact(facts::kRunner) == "paged attention";
  switch (remedy.change) {
    case kFewerThreads:
    case kMoreThreads:
      return "Give the pipeline INFERENCE_NUM_THREADS=" + std::to_string(remedy.threads) + ".";
    case kBigCoresOnly:
      return "Give the pipeline SCHEDULING_CORE_TYPE=\"PCORE_ONLY\", or start it with `taskset "
             "-c " +
             remedy.cpus + "`.";
    case kGetGpuBackend:
      return "See whether openvino.Core().available_devices lists it. If not, install its driver.";
    case kCpuOnly:
      return "Try the device \"CPU\".";
    case kPromptCache:
      return is_paged ? "Set enable_prefix_caching in the SchedulerConfig."
                      : "Continue a chat with start_chat(), or use paged attention "
                        "(ATTENTION_BACKEND=\"PA\"), which keeps earlier prompts.";
    case kLessPadding:
      return "Use paged attention (ATTENTION_BACKEND=\"PA\"), which pads nothing, or batch prompts "
             "of about one length together.";
    case kSmallerBatches:
      return is_paged ? "Set max_num_batched_tokens to " + std::to_string(kSmallBatch) +
                            " in the SchedulerConfig."
                      : "";
    case kLargerBatches:
      return is_paged ? "Raise max_num_batched_tokens in the SchedulerConfig." : "";
    case kMoreSlots:
      return "Set max_num_seqs to " + std::to_string(remedy.slots) + " in the SchedulerConfig.";
    case kSmallerCache:
      return "Lower cache_size in the SchedulerConfig, or leave it at 0 to grow on demand.";
    case kFloatCache:
      return "Give the pipeline KV_CACHE_PRECISION=\"f16\", if memory allows.";
    case kWiderFloats:
      return "Give the pipeline INFERENCE_PRECISION_HINT=\"f32\".";
    case kKeepLoaded:
      return setup.fact(facts::kModelFile).ends_with(".gguf")
                 ? "Keep the pipeline between uses. A GGUF is converted at each load, so save the "
                   "result once with enable_save_ov_model=True, and open its folder."
                 : "Keep the pipeline between uses, or give it a CACHE_DIR for its compiled model.";
    case kOneBeam:
      return "Set num_beams to 1, if the answers stay good enough.";
    case kStopAtEnd:
      return "Leave ignore_eos off, and add the token that ends a turn to stop_token_ids.";
    case kOtherDraftModel:
    case kNoSpeculation:
      return "Lower num_assistant_tokens, or leave out draft_model and prompt_lookup.";
    case kBatchRequests:
      return "If they don't depend on each other, give generate() a list of prompts.";
    default:
      return {};
  }
}

}  // namespace

Engine describe() {
  return {
      .name = "OpenVINO GenAI",
      .is_seen_in_python = true,
      .is_seen_through_library = true,
      .libraries = {kLibrary},
      .attachable_libraries = {kLibrary},
      .examine = examine,
      .ops = {.traits_of = node_traits, .cost_of = node_cost, .cache_use_of = attention_cache_use},
      // AUTO may choose the CPU.
      .cpu_providers = {"CPU", "AUTO", "AUTO:CPU", "HETERO:CPU"},
      .advise = advise};
}

}  // namespace lmprof::engines::openvino
