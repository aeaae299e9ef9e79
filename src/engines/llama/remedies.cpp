// Turns a finding's remedy into advice that names llama.cpp's flags, and into flags for `tune`.
#include <algorithm>

#include "engines/llama/parts.h"
#include "facts/facts.h"

namespace lmprof::engines::llama {
namespace {

using enum Change;

bool has_flash_attention(const Setup& setup) { return setup.fact(facts::kFlashAttention) == "on"; }

// The value for -fa. Every llama-bench takes a number, and older ones silently read a word as 0.
std::string attention_value(bool is_on, const Setup& setup) {
  return runs_benchmark(setup.command) ? (is_on ? "1" : "0") : (is_on ? "on" : "off");
}

std::vector<Parameter> attention_parameter(const Setup& setup) {
  const Words flags = {"-fa", "--flash-attn"};
  const bool is_on = has_flash_attention(setup) || setup.fact(facts::kFlashAttention).empty();
  if (runs_benchmark(setup.command))
    return {{"flash", flags, attention_value(is_on, setup), {"0", "1"}}};
  // In older releases -fa is a flag without a value, and off unless it is given.
  const Words& words = setup.command;
  const auto flag = std::ranges::find_first_of(words, flags);
  const bool is_bare = flag != words.end() && (flag + 1 == words.end() || flag[1].starts_with('-'));
  const bool is_given =
      flag != words.end() || std::ranges::any_of(words, [](const std::string& word) {
        return word.starts_with("-fa=") || word.starts_with("--flash-attn=");
      });
  if (is_bare || (!is_given && !is_on)) return {};
  return {{"flash", flags, attention_value(is_on, setup), {"on", "off"}}};
}

}  // namespace

std::string advise(const Remedy& remedy, const Setup& setup) {
  if (runs_from_python(setup)) return advise_python(remedy, setup);
  const std::string threads = "-t " + std::to_string(remedy.threads);
  const std::string other_attention = "-fa " + attention_value(!has_flash_attention(setup), setup);
  switch (remedy.change) {
    case kFewerThreads:
      return "Try " + threads +
             (setup.fact(facts::kThreads) != setup.fact(facts::kBatchThreads) ? ", without -tb."
                                                                              : ".");
    case kMoreThreads:
      return "Try " + threads + " -tb " + std::to_string(remedy.threads) + ".";
    case kLeaveACore:
      return remedy.threads > 0 ? "Stop the other work, or leave it a core with " + threads + "."
                                : "";
    case kBigCoresOnly:
      return "Start it with `taskset -c " + remedy.cpus + "`, and " + threads + ".";
    case kLessPower:
      if (remedy.threads == 0) return {};
      return "Cool the device, or draw less power: a smaller -t may keep a higher speed for "
             "longer.";
    case kNativeBuild:
      return "Build llama.cpp on this machine (-DGGML_NATIVE=ON), or with -DGGML_BACKEND_DL=ON "
             "-DGGML_CPU_ALL_VARIANTS=ON.";
    case kGetGpuBackend:
      return "See whether --list-devices shows the GPU. If not, this build lacks its back end, or "
             "the driver is missing.";
    case kMoreOnGpu:
      return "Try -ngl 99, with a smaller -c or quantisation if memory is short.";
    case kFewerTensorsOnCpu:
      return "If memory allows, leave fewer tensors to the CPU with --n-cpu-moe or -ot. Otherwise "
             "the GPU lacks their type.";
    case kOtherAttention:
      return "The GPU lacks this attention. Try " + other_attention + ", or -ctk f16 -ctv f16.";
    case kCpuOnly:
      return "Try the CPU alone (-ngl 0).";
    case kLargerGpuWork:
      return "Serve several sequences at once, so that each kernel has more to do. A small model "
             "may be faster with -ngl 0.";
    case kSwitchAttention:
      return "Shorten or summarise the context, or try " + other_attention + ".";
    case kQuantisedCache:
      return "Shorten or summarise the context, or try -ctk q8_0 -ctv q8_0.";
    case kMoreSlots:
      return "Try -np " + std::to_string(remedy.slots) + ", with a -c that holds all of them.";
    case kSmallerBatches:
      return "Try -b " + std::to_string(kSmallBatch) + ".";
    case kLargerBatches:
      return "Try -b 2048 -ub 512, which bindings call n_batch and n_ubatch.";
    case kFloatCache:
      return "Try -ctk f16 -ctv f16, if memory allows.";
    case kSmallerCache:
      return "Set -c, which bindings call n_ctx, to the longest text that you expect.";
    case kBatchRequests:
      return "If they don't depend on each other, send several at once to llama-server, with a "
             "slot for each (-np).";
    case kMergeAdapter:
      return "Merge it into the weights, with llama-export-lora.";
    case kPromptCache:
      return "Turn the prompt cache on (--cache-prompt, or \"cache_prompt\": true), and keep a "
             "chat "
             "in its slot. A sliding-window model may need --swa-full.";
    case kSimplerGrammar:
      return "Simplify the grammar, or build llama.cpp with -DLLAMA_LLGUIDANCE=ON.";
    case kNoPenalties:
      return "Turn that sampler off (--dry-multiplier 0, --repeat-penalty 1), or put top_k before "
             "it in --samplers.";
    case kNoMirostat:
      return "Mirostat goes through the whole vocabulary, whatever the other samplers are. Try "
             "--mirostat 0.";
    case kTopK:
      return "Try --top-k 40, so that the others don't sort the whole vocabulary.";
    case kTopKFirst:
      return "Try --top-k 40, with top_k first in --samplers.";
    case kOtherDraftModel:
      return "Leave out -md, or use a draft model of the same family, with shorter drafts.";
    case kNoSpeculation:
      return "Leave out --spec-type for text like this.";
    default:
      return {};
  }
}

std::vector<Parameter> parameters_for(Change change, const Setup& setup) {
  switch (change) {
    case kTopK:
    case kTopKFirst:
      return {{"top_k", {"--top-k"}, "40", {"40", "20"}}};
    case kGetGpuBackend:
    case kMoreOnGpu:
    case kFewerTensorsOnCpu:
    case kCpuOnly:
    case kLargerGpuWork:
      return {{"gpu_layers", {"-ngl", "--gpu-layers", "--n-gpu-layers"}, "99", {"99", "0"}}};
    case kOtherAttention:
    case kSwitchAttention:
    case kQuantisedCache:
    case kShorterContext: {
      std::vector<Parameter> parameters = attention_parameter(setup);
      parameters.push_back({"key_cache", {"-ctk", "--cache-type-k"}, "f16", {"f16", "q8_0"}});
      return parameters;
    }
    case kLargerBatches:
      return {{"batch", {"-b", "--batch-size"}, "2048", {"2048"}},
              {"micro_batch", {"-ub", "--ubatch-size"}, "512", {"512"}}};
    case kAnyDevice:
      return attention_parameter(setup);
    default:
      return {};
  }
}

}  // namespace lmprof::engines::llama
