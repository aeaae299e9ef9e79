// Turns a finding's remedy into advice that names llama.cpp's flags or llama-cpp-python's
// arguments, and into flags for `tune`.
#include <algorithm>

#include "engines/llama/parts.h"
#include "facts/facts.h"

namespace lmprof::engines::llama {
namespace {

using enum Change;

bool runs_from_python(const Setup& setup) {
  return setup.fact(facts::kPackage).starts_with("llama-cpp-python") &&
         !find_invocation(setup.command);
}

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
  // llama-cpp-python has arguments in place of flags. Its text is empty where it lacks a feature.
  const auto either = [is_python = runs_from_python(setup)](const std::string& for_program,
                                                            const std::string& for_python) {
    return is_python ? for_python : for_program;
  };
  const std::string count = std::to_string(remedy.threads);
  const std::string threads =
      either("-t " + count, "n_threads=" + count + " and n_threads_batch=" + count);
  const bool is_flash = has_flash_attention(setup);
  const std::string other_attention = either("-fa " + attention_value(!is_flash, setup),
                                             is_flash ? "flash_attn=False" : "flash_attn=True");
  const std::string shorten = "Shorten or summarise the context, or ";
  const std::string slots = "-np " + std::to_string(remedy.slots);
  switch (remedy.change) {
    case kFewerThreads: {
      const bool has_both = setup.fact(facts::kThreads) != setup.fact(facts::kBatchThreads);
      return "Try " + threads + either(has_both ? ", without -tb." : ".", ".");
    }
    case kMoreThreads:
      return "Try " + threads + either(" -tb " + count, "") + ".";
    case kLeaveACore:
      return remedy.threads > 0 ? "Stop the other work, or leave it a core with " + threads + "."
                                : "";
    case kBigCoresOnly:
      return "Start it with `taskset -c " + remedy.cpus + "`, and " + threads + ".";
    case kLessPower:
      if (remedy.threads == 0) return {};
      return "Cool the device, or draw less power: a smaller " + either("-t", "n_threads") +
             " may keep a higher speed for longer.";
    case kNativeBuild:
      return either(
          "Build llama.cpp on this machine (-DGGML_NATIVE=ON), or with -DGGML_BACKEND_DL=ON "
          "-DGGML_CPU_ALL_VARIANTS=ON.",
          "Install llama-cpp-python from source on this machine, with "
          "CMAKE_ARGS=-DGGML_NATIVE=ON.");
    case kGetGpuBackend:
      return either(
          "See whether --list-devices shows the GPU. If not, this build lacks its back end, or "
          "the driver is missing.",
          "Install llama-cpp-python with the GPU's back end, as with CMAKE_ARGS=-DGGML_CUDA=ON, "
          "and check the driver.");
    case kMoreOnGpu:
      return "Try " + either("-ngl 99", "n_gpu_layers=-1") + ", with a smaller " +
             either("-c", "n_ctx") + " or quantisation if memory is short.";
    case kFewerTensorsOnCpu:
      return either(
          "If memory allows, leave fewer tensors to the CPU with --n-cpu-moe or -ot. Otherwise "
          "the GPU lacks their type.",
          "");
    case kOtherAttention:
      return "The GPU lacks this attention. Try " + other_attention + ", or " +
             either("-ctk f16 -ctv f16.", "leave out type_k and type_v.");
    case kCpuOnly:
      return "Try the CPU alone (" + either("-ngl 0", "n_gpu_layers=0") + ").";
    case kLargerGpuWork:
      return either(
          "Serve several sequences at once, so that each kernel has more to do. A small model "
          "may be faster with -ngl 0.",
          "");
    case kSwitchAttention:
      return shorten + "try " + other_attention + ".";
    case kQuantisedCache:
      return shorten + either("try -ctk q8_0 -ctv q8_0.",
                              "set type_k and type_v to GGML_TYPE_Q8_0, with flash_attn=True.");
    case kMoreSlots:
      return either(
          "Try " + slots + ", with a -c that holds all of them.",
          "llama-cpp-python answers one request at a time. Use llama-server, with " + slots + ".");
    case kSmallerBatches:
      return "Try " + either("-b ", "n_batch=") + std::to_string(kSmallBatch) + ".";
    case kLargerBatches:
      return either("Try -b 2048 -ub 512, which bindings call n_batch and n_ubatch.",
                    "Try n_batch=512 and n_ubatch=512.");
    case kFloatCache:
      return either("Try -ctk f16 -ctv f16", "Leave out type_k and type_v") + ", if memory allows.";
    case kSmallerCache:
      return "Set " + either("-c, which bindings call n_ctx,", "n_ctx") +
             " to the longest text that you expect.";
    case kBatchRequests:
      return "If they don't depend on each other, send several at once to llama-server, with a "
             "slot for each (-np).";
    case kMergeAdapter:
      return "Merge it into the weights, with llama-export-lora.";
    case kPromptCache:
      return either(
          "Turn the prompt cache on (--cache-prompt, or \"cache_prompt\": true), and keep a chat "
          "in its slot. A sliding-window model may need --swa-full.",
          "Keep one Llama for a chat, and don't reset() it. Where chats take turns, give it a "
          "cache with set_cache().");
    case kSimplerGrammar:
      return either("Simplify the grammar, or build llama.cpp with -DLLAMA_LLGUIDANCE=ON.", "");
    case kNoPenalties:
      return either(
          "Turn that sampler off (--dry-multiplier 0, --repeat-penalty 1), or put top_k before "
          "it in --samplers.",
          "");
    case kNoMirostat:
      return "Mirostat goes through the whole vocabulary, whatever the other samplers are. Try " +
             either("--mirostat 0.", "mirostat_mode=0.");
    case kTopK:
      return "Try " + either("--top-k 40", "top_k=40") +
             ", so that the others don't sort the whole vocabulary.";
    case kTopKFirst:
      return either("Try --top-k 40, with top_k first in --samplers.", "");
    case kOtherDraftModel:
      return either("Leave out -md, or use a draft model of the same family, with shorter drafts.",
                    "Leave out draft_model.");
    case kNoSpeculation:
      return "Leave out " + either("--spec-type", "draft_model") + " for text like this.";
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
