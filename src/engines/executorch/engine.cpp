// Describes ExecuTorch and its own kernels. What it delegates to XNNPACK is in that folder.
#include "engines/engine.h"

#include <algorithm>

#include "engines/dense.h"

namespace lmprof::engines::executorch {
namespace {

// As probe/engines/executorch/static_build.cpp decides, but without looking at the instructions.
std::optional<Outlook> examine(const ProgramFiles& program) {
  const std::string execute = "_ZN10executorch7runtime6Method7executeEv";
  const auto has = [&](const std::string& part) {
    return program.symbol_names.find(part) != std::string::npos;
  };
  const bool is_whole = has("<artificial>") || has("ld-temp.o") || has(".lto_priv.");
  if (program.has_slot(execute.c_str()) || (has(execute + '\0') && !is_whole))
    return Outlook{"ExecuTorch", "phases with token counts, and every op, also inside XNNPACK"};
  if (!program.mentions("executorch_prim::et_view")) return std::nullopt;
  return Outlook{"ExecuTorch", "nothing, since its functions can't be hooked",
                 "Build the program without stripping it, and without link-time optimisation. Or "
                 "give `lmprof report` an ETDump."};
}

bool is_runner(std::string_view name) { return name == "llama_main"; }

std::optional<Invocation> find_runner(const Words& command) {
  const auto found = std::ranges::find_if(
      command, [](const std::string& word) { return is_runner(word.substr(word.rfind('/') + 1)); });
  if (found == command.end()) return std::nullopt;
  return Invocation{.place = static_cast<std::size_t>(found - command.begin()),
                    .number_flags = {"--seq_len", "--num_bos", "--num_eos"}};
}

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

// A kernel has its overload in its name, as in "aten::mul.out". PyTorch's own ops have none.
std::optional<std::string_view> kernel_named(std::string_view op) {
  const std::size_t space = op.find("::");
  const std::size_t overload = op.find('.');
  if (space == std::string_view::npos || overload == std::string_view::npos || overload < space)
    return std::nullopt;
  return op.substr(space + 2, overload - space - 2);
}

bool is_fused_attention(std::string_view name) {
  return name.find("sdpa") != std::string_view::npos;
}

std::optional<OpTraits> kernel_traits(std::string_view op, std::string_view /*node*/) {
  // It comes between the ops of a norm, when those are in several calls.
  if (op == "delegate setup") return OpTraits{.only_passes_on = true, .scales_or_shifts = true};
  if (op == "aten::_local_scalar_dense") return OpTraits{.stands_alone = true};
  const std::optional<std::string_view> name = kernel_named(op);
  if (!name) return std::nullopt;
  if (is_fused_attention(*name))
    return OpTraits{.attends = true, .is_fused_attention = true, .belongs_on_gpu = true};
  if (name->starts_with("update_cache") || *name == "_softmax") return OpTraits{.attends = true};
  if (name->starts_with("embedding")) return OpTraits{.looks_up_embeddings = true};
  if (is_one_of(*name, {"addmm", "bmm", "linear", "mixed_linear", "mixed_mm", "mm"}))
    return OpTraits{.multiplies = true, .attends = *name == "bmm", .belongs_on_gpu = true};
  return OpTraits{.scales_or_shifts = is_one_of(*name, {"add", "div", "mul", "rsqrt"}),
                  .stands_alone = true,
                  .sums_over = *name == "mean" ? 1U : 0U};
}

// The query and both caches are [head's width, heads, positions, rows] in the exporter's attention,
// which skips the positions that are not in use.
bool is_custom_attention(const trace::Kernel& kernel, const trace::Definitions& defined) {
  const std::vector<trace::Tensor>& inputs = kernel.inputs;
  return defined[kernel.op] == "llama::custom_sdpa.out" && inputs.size() == 3 &&
         std::ranges::all_of(inputs, [](const auto& input) { return input.dims.size() == 4; });
}

std::optional<CacheUse> kernel_cache_use(const trace::Kernel& kernel,
                                         const trace::Definitions& defined) {
  if (!is_custom_attention(kernel, defined)) return std::nullopt;
  return CacheUse{true, kernel.inputs[1].dims[2]};
}

// A token of a prompt attends to fewer positions than the prompt reads.
std::optional<OpCost> custom_attention_cost(const trace::Kernel& kernel, double positions,
                                            const trace::Definitions& defined) {
  const trace::Tensor& query = kernel.inputs[0];
  const double size = float_bytes(query, defined);
  const auto length = static_cast<double>(kernel.inputs[1].dims[2]);
  if (size == 0 || length == 0 || !(positions > 0)) return std::nullopt;
  const auto tokens = static_cast<double>(query.dims[2]);
  const double read = std::max(positions + (tokens - 1) / 2, tokens);
  const double streamed =
      (elements_of(kernel.inputs[1]) + elements_of(kernel.inputs[2])) * size * read / length;
  return OpCost{4 * positions * elements_of(query), streamed + 2 * elements_of(query) * size,
                streamed, arithmetic_of(size)};
}

std::optional<OpCost> kernel_cost(const trace::Kernel& kernel, double positions,
                                  const trace::Definitions& defined) {
  const std::optional<std::string_view> name = kernel_named(defined[kernel.op]);
  if (!name || kernel.inputs.empty() || kernel.output.dims.empty()) return std::nullopt;
  if (is_custom_attention(kernel, defined))
    return custom_attention_cost(kernel, positions, defined);
  if (is_one_of(*name, {"_softmax", "add", "div", "gelu", "mean", "mul", "native_layer_norm", "neg",
                        "rsqrt", "sigmoid", "sub", "tanh"}))
    return elementwise_cost(kernel, defined);
  const std::size_t first = *name == "addmm" ? 1 : 0;  // behind the bias
  if (!is_one_of(*name, {"addmm", "linear", "mm"}) || kernel.inputs.size() < first + 2)
    return std::nullopt;
  return projection_cost(kernel.inputs[first], static_cast<double>(kernel.output.dims[0]), defined);
}

// Most of its settings are fixed when the model is exported.
std::string advise(const Remedy& remedy, const Setup& setup) {
  const std::string threads = std::to_string(remedy.threads);
  switch (remedy.change) {
    case Change::kMoreThreads:
    case Change::kFewerThreads:
      if (find_runner(setup.command)) return "Try --cpu_threads=" + threads + ".";
      return "Call _unsafe_reset_threadpool(" + threads + ") before loading the model.";
    case Change::kKvCache:
      return "Export the model with --use_kv_cache and --use_sdpa_with_kv_cache.";
    case Change::kSmallerCache:
      return "Export the model with --use_sdpa_with_kv_cache, whose attention skips the empty "
             "part, or with a smaller --max_context_length.";
    case Change::kLargerBatches:
      return "Export the model with --max_seq_length 512, and without --disable_dynamic_shape.";
    case Change::kPromptCache:
      return "Keep the runner's position from turn to turn: pass only the new text, without "
             "reset().";
    case Change::kStopAtEnd:
      return "Export the model with the token that ends a turn among get_eos_ids in --metadata.";
    case Change::kWiderFloats:
      return "Export the model with --dtype-override fp32, or quantise it with -qmode 8da4w.";
    case Change::kFewerCandidates:
      return "Set the temperature to 0, which takes the likeliest token without a softmax.";
    default:
      return {};
  }
}

}  // namespace

Engine describe() {
  return {
      .name = "ExecuTorch",
      .is_seen_through_library = true,
      .libraries = {"libexecutorch"},
      .attachable_libraries = {"libexecutorch.so"},
      .examine = examine,
      .find_invocation = find_runner,
      .is_program = is_runner,
      .prompt_flags = {"--prompt"},
      .thread_flags = {"--cpu_threads"},
      .ops = {.traits_of = kernel_traits, .cost_of = kernel_cost, .cache_use_of = kernel_cache_use},
      .cpu_providers = {"CPU", "XNNPACK"},
      .advise = advise};
}

}  // namespace lmprof::engines::executorch
