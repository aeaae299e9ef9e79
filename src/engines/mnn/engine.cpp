// Describes MNN, as its Llm class drives it.
#include "engines/engine.h"

#include <algorithm>
#include <limits>
#include <set>

#include "engines/dense.h"

namespace lmprof::engines::mnn {
namespace {

std::optional<Outlook> examine(const ProgramFiles& program) {
  if (!program.has_slot("_ZN3MNN11Transformer3Llm7destroyEPS1_") &&
      !program.has_slot("_ZTVN3MNN11Transformer3LlmE"))
    return std::nullopt;
  return Outlook{"MNN", "phases with token counts, and in the releases 3.4 to 3.6, every op"};
}

// MNN's other programs take their settings from config.json alone.
std::optional<Invocation> find_benchmark(const Words& command) {
  for (std::size_t place = 0; place < command.size(); ++place) {
    if (("/" + command[place]).ends_with("/llm_bench"))
      return Invocation{place, false, {"-p", "-n", "-c", "-rep", "-fa", "-qa", "-dyo", "-mmp"}};
  }
  return std::nullopt;
}

std::vector<Parameter> benchmark_parameters(Change change, const Setup& /*setup*/) {
  using enum Change;
  const Parameter attention{"flash_attention", {"-fa", "--flash-attention"}, "1", {"1", "0"}};
  if (change == kAnyDevice || change == kSwitchAttention) return {attention};
  if (change == kQuantisedCache || change == kShorterContext)
    return {attention, {"cache", {"-qa", "--quant-attention"}, "0", {"0", "2"}}};
  if (change == kCpuOnly) return {{"backend", {"-a", "--backends"}, "cpu", {"cpu"}}};
  return {};
}

// ONNX Runtime's description answers for Convolution and Attention.
std::optional<OpTraits> command_traits(std::string_view op, std::string_view /*node*/) {
  if (op == "DiskEmbedding") return OpTraits{.looks_up_embeddings = true};
  return std::nullopt;
}

// A linear layer is a convolution of [1, 1, width, tokens]. The probe adds its weights as
// f32[inputs, outputs], or as q4[block size, blocks, outputs].
std::optional<OpCost> linear_cost(const trace::Kernel& kernel, const trace::Definitions& defined) {
  if (kernel.inputs.size() != 2) return std::nullopt;
  const trace::Tensor& input = kernel.inputs[0];
  const trace::Tensor& weights = kernel.inputs[1];
  const std::string& type = defined[weights.type];
  const bool is_quantised = type.size() == 2 && type[0] == 'q' && weights.dims.size() == 3;
  const double size = float_bytes(input, defined);
  if (size == 0 || input.dims.size() != 4 || (!is_quantised && weights.dims.size() != 2) ||
      elements_of(weights) == 0)
    return std::nullopt;
  // Each block has a scale and an offset, which MNN keeps as 32-bit floats.
  constexpr double kBytesOfBlock = 8;
  const double weight_bytes =
      elements_of(weights) *
      (is_quantised ? (type[1] - '0') / 8.0 + kBytesOfBlock / static_cast<double>(weights.dims[0])
                    : size);
  const double depth = elements_of(weights) / static_cast<double>(weights.dims.back());
  return OpCost{2 * depth * elements_of(kernel.output),
                weight_bytes + (elements_of(input) + elements_of(kernel.output)) * size,
                weight_bytes,
                is_quantised ? Arithmetic::kBytes : arithmetic_of(size),
                weight_bytes,
                weights.type};
}

// The probe marks attention whose cache holds floats and has no sliding window. Its query and its
// new keys are [head's width, heads, tokens, 1].
bool reads_plain_cache(const trace::Kernel& kernel, const trace::Definitions& defined) {
  return defined[kernel.op] == "Attention" && kernel.inputs.size() == 4 &&
         defined[kernel.inputs[3].type] == "cache" && kernel.inputs[0].dims.size() == 4 &&
         kernel.inputs[1].dims.size() == 4 && elements_of(kernel.inputs[0]) > 0;
}

std::optional<OpCost> cached_attention_cost(const trace::Kernel& kernel, double positions,
                                            const trace::Definitions& defined) {
  const trace::Tensor& query = kernel.inputs[0];
  const double size = float_bytes(query, defined);
  if (size == 0 || !(positions > 0)) return std::nullopt;
  const auto tokens = static_cast<double>(query.dims[2]);
  // `positions` is the mean over the batch, and its last token reads the most.
  const double read = std::max(positions + (tokens - 1) / 2, tokens);
  const double streamed = read * 2 * elements_of(kernel.inputs[1]) / tokens * size;
  return OpCost{4 * positions * elements_of(query), streamed + 2 * elements_of(query) * size,
                streamed, arithmetic_of(size)};
}

std::optional<OpCost> command_cost(const trace::Kernel& kernel, double positions,
                                   const trace::Definitions& defined) {
  static const std::set<std::string> kElementwise = {"BinaryOp", "LayerNorm", "UnaryOp"};
  const std::string& op = defined[kernel.op];
  if (op == "Convolution") return linear_cost(kernel, defined);
  if (reads_plain_cache(kernel, defined)) return cached_attention_cost(kernel, positions, defined);
  return kElementwise.contains(op) ? elementwise_cost(kernel, defined) : std::nullopt;
}

std::optional<CacheUse> command_cache_use(const trace::Kernel& kernel,
                                          const trace::Definitions& defined) {
  if (!reads_plain_cache(kernel, defined)) return std::nullopt;
  // The cache grows with the text, so its length limits nothing.
  return CacheUse{.skips_masked = true, .length = std::numeric_limits<std::uint32_t>::max()};
}

std::string advise(const Remedy& remedy, const Setup& setup) {
  using enum Change;
  const auto set = [](const std::string& setting) {
    return "Set " + setting + " in config.json, or with set_config before the load";
  };
  switch (remedy.change) {
    case kMoreThreads:
    case kFewerThreads:
      if (find_benchmark(setup.command)) return "Try -t " + std::to_string(remedy.threads) + ".";
      return set("\"thread_num\": " + std::to_string(remedy.threads)) + ".";
    case kGetGpuBackend:
      return "MNN falls back to the CPU if it was built without that back end (such as "
             "-DMNN_OPENCL=ON), or if the driver is missing.";
    case kCpuOnly:
      return set("\"backend_type\": \"cpu\"") + ".";
    case kPromptCache:
      return set("\"reuse_kv\": true") +
             ", and pass only the new turn. Or set \"prompt_cache\": true, and pass the chat as "
             "a list of messages.";
    case kQuantisedCache:
      return "Shorten the context, or quantise the cache with \"attention_mode\": 10.";
    case kNoPenalties:
      return "Take \"penalty\" out of \"mixed_samplers\".";
    case kFewerCandidates:
    case kTopK:
    case kTopKFirst:
      return "Start \"mixed_samplers\" with \"topK\" and lower \"top_k\", or set "
             "\"sampler_type\": \"greedy\".";
    case kNoSpeculation:
    case kOtherDraftModel:
      return "Take \"speculative_type\" out of config.json, or lower \"draft_predict_length\".";
    case kSmallerBatches:
      return set("\"chunk\": " + std::to_string(kSmallBatch)) + ".";
    case kLargerBatches:
      return "Raise \"chunk\" in config.json, or take it out.";
    case kLessPadding:
      return "MNN pads a prompt's last chunk to a size in \"chunk_limits\". Add sizes near those "
             "of your prompts, or on the CPU take that setting out.";
    case kShorterAnswers:
      return "If you need less, lower \"max_new_tokens\". If they never end, check the chat "
             "template and the end token.";
    default:
      return {};
  }
}

}  // namespace

Engine describe() {
  return {
      .name = "MNN",
      .is_seen_through_library = true,
      .libraries = {"libMNN", "libllm"},
      .attachable_libraries = {"libMNN", "_mnncengine"},
      .examine = examine,
      .find_invocation = find_benchmark,
      .is_program = [](std::string_view name) { return name == "llm_bench" || name == "llm_demo"; },
      .other_short_flags = {"-rep", "-fa", "-qa", "-dyo", "-mmp", "-kv", "-load"},
      .thread_flags = {"-t", "--threads"},
      .ops = {.traits_of = command_traits,
              .cost_of = command_cost,
              .cache_use_of = command_cache_use},
      .cpu_providers = {"CPU"},
      .advise = advise,
      .parameters_for = benchmark_parameters};
}

}  // namespace lmprof::engines::mnn
