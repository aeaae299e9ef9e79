// Writes the classifier's verdict on a sequence's tokens into the batch, as the name of a phase.
#include "analysis/classifier/batch.h"

#include <algorithm>

#include "analysis/phase_names.h"

namespace lmprof::analysis {

PhaseNames::PhaseNames(trace::Reader& reader)
    : prefill(reader.add_name(kPrefill)),
      decode(reader.add_name(kDecode)),
      mixed(reader.add_name(kMixed)),
      evaluate(reader.add_name(kEvaluate)),
      warmup(reader.add_name(kWarmup)),
      depth_fill(reader.add_name(kDepthFill)),
      sampling(reader.add_name(kSampling)),
      draft(reader.add_name(kDraft)),
      encode(reader.add_name(kEncode)) {}

trace::StringId PhaseNames::of(TokenKind kind) const {
  switch (kind) {
    case TokenKind::kPrompt:
      return prefill;
    case TokenKind::kGeneration:
      return decode;
    case TokenKind::kWarmUp:
      return warmup;
    case TokenKind::kContextFill:
      return depth_fill;
    case TokenKind::kUnknown:
      break;
  }
  return evaluate;
}

void PartInPhase::name(TokenKind kind, const PhaseNames& names) const {
  trace::PhaseBegin& begin = entry->begin();
  trace::SequenceTokens& own = begin.sequences[place];
  const bool is_first_verdict = own.phase == trace::StringId{};
  own.phase = names.of(kind);
  if (kind != TokenKind::kPrompt) own.repeated = 0;
  // The parts get their first verdicts in order.
  const auto is_alike = [&](const trace::SequenceTokens& part) { return part.phase == own.phase; };
  const bool all_alike = is_first_verdict ? place == 0 || begin.name == own.phase
                                          : std::ranges::all_of(begin.sequences, is_alike);
  begin.name = all_alike ? own.phase : names.mixed;
}

}  // namespace lmprof::analysis
