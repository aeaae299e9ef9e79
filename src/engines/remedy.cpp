// The advice for each remedy, in words that fit any engine.
#include "engines/remedy.h"

namespace lmprof::engines {

std::string usual_advice(const Remedy& remedy) {
  using enum Change;
  switch (remedy.change) {
    case kFewerThreads:
      return "Try " + std::to_string(remedy.threads) + " threads.";
    case kLeaveACore:
      return "Stop the other work (`top` shows it), or leave it a core by using fewer threads.";
    case kBigCoresOnly:
      return "Start it with `taskset -c " + remedy.cpus + "`, and no more threads than those.";
    case kLessPower:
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
    case kTopK:
    case kTopKFirst:
      return "Sample from fewer candidates, with a top-k limit.";
    case kOtherDraftModel:
    case kNoSpeculation:
      return "Turn speculation off, or use a better draft model.";
    case kNone:
    case kAnyDevice:
      break;
  }
  return {};
}

}  // namespace lmprof::engines
