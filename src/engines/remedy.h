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
  kMoreThreads,
  kMoreSlots,
  kSmallerBatches,
  kLargerBatches,
  kStableStart,  // of the prompt
  kKvCache,
  kQuantisedCache,
  kSwitchAttention,
  kSameSettings,
  kKeepLoaded,
  kWiderFloats,
  kIntegerArithmetic,  // for quantised weights
  kOtherWeightType,
  kMergeAdapter,
  kSmallerCache,
  kFloatCache,
  kNoGradients,
  kEvaluationMode,
  kLessPadding,
  kStopAtEnd,
  kOneBeam,
  kShorterPrompts,
  kSmallerInputs,  // of an encoder
  kShorterAnswers,
  kBatchRequests,
};

// The size that kSmallerBatches means. Under 64 tokens of one sequence, ggml's flash attention on
// the CPU is several times slower.
inline constexpr int kSmallBatch = 128;

struct Remedy {
  Change change{};
  int threads = 0;     // to use; 0 if there can be no fewer
  std::string cpus{};  // as taskset lists them
  int slots = 0;
  std::string type{};  // of the weights
};

// General advice, for an engine that gives none of its own.
std::string usual_advice(const Remedy& remedy);

}  // namespace lmprof::engines
