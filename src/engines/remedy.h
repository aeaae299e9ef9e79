// What a finding proposes, as data. An engine turns it into a sentence, and into flags for `tune`.
#pragma once

#include <string>

namespace lmprof::engines {

enum class Change {
  kNone,
  kAnyDevice,  // whatever is worth trying without a finding
  kFewerThreads,
  kLeaveACore,
  kBigCoresOnly,
  kLessPower,
  kOtherAllocator,
  kNativeBuild,
  kGetGpuBackend,
  kMoreOnGpu,
  kFewerTensorsOnCpu,
  kOtherAttention,
  kCpuOnly,
  kLargerGpuWork,
  kShorterContext,
  kPromptCache,
  kSimplerGrammar,
  kNoPenalties,
  kNoMirostat,
  kFewerBiases,
  kCheaperStep,
  kFewerCandidates,  // for a trace that doesn't show the individual samplers
  kTopK,
  kTopKFirst,
  kOtherDraftModel,
  kNoSpeculation,
};

struct Remedy {
  Change change{};
  int threads = 0;     // the most threads to use
  std::string cpus{};  // as taskset lists them
};

// General advice, for an engine that gives none of its own.
std::string usual_advice(const Remedy& remedy);

}  // namespace lmprof::engines
