// The advice for each remedy, in words that fit any engine.
#include "engines/remedy.h"

namespace lmprof::engines {

std::string usual_advice(const Remedy& remedy) {
  using enum Change;
  switch (remedy.change) {
    case kFewerThreads:
    case kMoreThreads:
      return "Try " + std::to_string(remedy.threads) + " threads.";
    case kLeaveACore:
      return std::string("Stop the other work, or ") +
             (remedy.threads > 0 ? "leave it a core by using fewer threads."
                                 : "keep it off the engine's core.");
    case kBigCoresOnly:
      return "Start it with `taskset -c " + remedy.cpus + "`, and no more threads than those.";
    case kLessPower:
      if (remedy.threads == 0) return "Cool the device.";
      return "Cool the device, or draw less power: fewer threads may keep a higher speed for "
             "longer.";
    case kOtherAllocator:
      return "Try another allocator (LD_PRELOAD=libjemalloc.so.2), or keep glibc from unmapping: "
             "MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=4000000000.";
    case kNativeBuild:
      return "Build the engine for this CPU.";
    case kGetGpuBackend:
      return "This build may lack the GPU's back end, or the driver is missing.";
    case kMoreOnGpu:
    case kFewerTensorsOnCpu:
    case kOtherAttention:
      return "Choose types and ops that the GPU's back end has.";
    case kCpuOnly:
      return "Try the CPU alone.";
    case kLargerGpuWork:
      return "Launch fewer and larger kernels, wait for the GPU less often, or serve several "
             "sequences at once.";
    case kShorterContext:
    case kQuantisedCache:
    case kSwitchAttention:
      return "Shorten or summarise the context.";
    case kPromptCache:
      return "Keep the KV cache from one turn to the next.";
    case kSimplerGrammar:
      return "Simplify the grammar.";
    case kNoPenalties:
      return "Turn that sampler off.";
    case kNoMirostat:
      return "Turn Mirostat off.";
    case kFewerBiases:
      return "Bias or ban fewer tokens.";
    case kCheaperStep:
      return "See whether that step can be left out, or made cheaper.";
    case kFewerCandidates:
      return "Unless it is greedy already, sample from fewer candidates, with a top-k limit.";
    case kTopK:
    case kTopKFirst:
      return "Sample from fewer candidates, with a top-k limit.";
    case kOtherDraftModel:
    case kNoSpeculation:
      return "Turn speculation off, or use a better draft model.";
    case kMoreSlots:
      return "Serve " + std::to_string(remedy.slots) + " requests at once.";
    case kSmallerBatches:
      return "Evaluate prompts in smaller batches.";
    case kLargerBatches:
      return "Evaluate prompts in batches of 512 tokens.";
    case kStableStart:
      return "A cache serves only a prompt's start. Put what changes, such as the time, at its "
             "end, and give chats that take turns a slot each.";
    case kKvCache:
      return "Turn the KV cache on.";
    case kSameSettings:
      return "Use the same settings for every request.";
    case kKeepLoaded:
      return "Keep the model and its context between uses, as a server does.";
    case kWiderFloats:
      return "Use 32-bit floats or 8-bit integers.";
    case kIntegerArithmetic:
      return "Have the engine multiply them in 8-bit integers.";
    case kOtherWeightType:
      return "Use a model of type " + remedy.type + ", if memory allows.";
    case kMergeAdapter:
      return "Merge it into the weights.";
    case kFloatCache:
      return "Keep the cache in 16-bit floats, if memory allows.";
    case kSmallerCache:
      return "Size the context for the longest text that you expect.";
    case kNoGradients:
      return "Unless you need them, call the model under torch.inference_mode().";
    case kEvaluationMode:
      return "Call its eval() first.";
    case kLessPadding:
      return "Pad only to a batch's longest input, and batch inputs of about one length together.";
    case kStopAtEnd:
      return "Stop at the token with which the model's chat template ends a turn.";
    case kOneBeam:
      return "Use one beam, if the answers stay good enough.";
    case kShorterPrompts:
      return "See what is added to the prompt, such as tools, documents or history. Send less, or "
             "keep it in the cache.";
    case kSmallerInputs:
      return "Send smaller or fewer images, or shorter inputs.";
    case kShorterAnswers:
      return "If you need less, set a limit or a stop, or turn thinking off. If they never end, "
             "check the chat template and the end token.";
    case kBatchRequests:
      return "If they don't depend on each other, run several together.";
    case kNone:
    case kAnyDevice:
      break;
  }
  return {};
}

}  // namespace lmprof::engines
