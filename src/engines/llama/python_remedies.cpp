// Words a finding's remedy for llama-cpp-python, which has arguments in place of llama.cpp's flags,
// and lacks some of its features.
#include "engines/llama/parts.h"
#include "facts/facts.h"

namespace lmprof::engines::llama {

bool runs_from_python(const Setup& setup) {
  return setup.fact(facts::kPackage).starts_with("llama-cpp-python") &&
         !find_invocation(setup.command);
}

std::string advise_python(const Remedy& remedy, const Setup& setup) {
  using enum Change;
  const std::string count = std::to_string(remedy.threads);
  const std::string threads = "n_threads=" + count + " and n_threads_batch=" + count;
  const std::string other_attention =
      setup.fact(facts::kFlashAttention) == "on" ? "flash_attn=False" : "flash_attn=True";
  switch (remedy.change) {
    case kFewerThreads:
    case kMoreThreads:
      return "Try " + threads + ".";
    case kLeaveACore:
      return remedy.threads > 0 ? "Stop the other work, or leave it a core with " + threads + "."
                                : "";
    case kBigCoresOnly:
      return "Start it with `taskset -c " + remedy.cpus + "`, and " + threads + ".";
    case kNativeBuild:
      return "Install llama-cpp-python from source on this machine, with "
             "CMAKE_ARGS=-DGGML_NATIVE=ON.";
    case kGetGpuBackend:
      return "Install llama-cpp-python with the GPU's back end, as with CMAKE_ARGS=-DGGML_CUDA=ON, "
             "and check the driver.";
    case kMoreOnGpu:
      return "Try n_gpu_layers=-1, with a smaller n_ctx or quantisation if memory is short.";
    case kOtherAttention:
      return "The GPU lacks this attention. Try " + other_attention +
             ", or leave out type_k and type_v.";
    case kCpuOnly:
      return "Try the CPU alone (n_gpu_layers=0).";
    case kSwitchAttention:
      return "Shorten or summarise the context, or try " + other_attention + ".";
    case kQuantisedCache:
      return "Shorten or summarise the context, or set type_k and type_v to GGML_TYPE_Q8_0, with "
             "flash_attn=True.";
    case kFloatCache:
      return "Leave out type_k and type_v, if memory allows.";
    case kMoreSlots:
      return "llama-cpp-python answers one request at a time. Use llama-server, with -np " +
             std::to_string(remedy.slots) + ".";
    case kSmallerBatches:
      return "Try n_batch=" + std::to_string(kSmallBatch) + ".";
    case kLargerBatches:
      return "Try n_batch=512 and n_ubatch=512.";
    case kSmallerCache:
      return "Set n_ctx to the longest text that you expect.";
    case kBatchRequests:
      return "If they don't depend on each other, send several at once to llama-server, with a "
             "slot for each (-np).";
    case kMergeAdapter:
      return "Merge it into the weights, with llama-export-lora.";
    case kPromptCache:
      return "Keep one Llama for a chat, and don't reset() it. Where chats take turns, give it a "
             "cache with set_cache().";
    case kNoMirostat:
      return "Mirostat goes through the whole vocabulary. Try mirostat_mode=0.";
    case kTopK:
      return "Try top_k=40, so that the other samplers don't sort the whole vocabulary.";
    case kOtherDraftModel:
    case kNoSpeculation:
      return "Leave out draft_model for text like this.";
    default:
      return {};
  }
}

}  // namespace lmprof::engines::llama
