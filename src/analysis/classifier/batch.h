// What the classifier's parts share: tests on batches, the names of phases, and a handle for
// labelling a "part", which is one sequence's tokens in a batch.
#pragma once

#include <utility>

#include "analysis/classifier/held_events.h"
#include "engines/benchmark_plan.h"
#include "trace/reader.h"

namespace lmprof::analysis {

using engines::TokenKind;

// More than any engine drafts at once.
inline constexpr std::int32_t kMaxDrafts = 256;
// More than any engine runs at once. A batch with more sequences is counted as a whole.
inline constexpr std::size_t kMaxSequences = 1024;

// Whether the phase is a batch that the trace leaves to the classifier to name.
inline bool is_unnamed_batch(const trace::PhaseBegin& begin) {
  return begin.detail != trace::PhaseDetail::kHostOnly && !begin.sequences.empty() &&
         begin.sequences.front().phase == trace::StringId{};
}

// Whether the engine got ready to sample, and may have made any number of tokens.
inline bool is_unsure_sample(const trace::PhaseBegin& sampling) {
  return !sampling.sequences.empty() && sampling.sequences.front().phase == trace::StringId{};
}

// Whether the part looks like the verification step of speculative decoding, which evaluates a
// token and the drafts after it together, with logits for each.
inline bool may_hold_drafts(const trace::PhaseBegin& batch, const trace::SequenceTokens& part) {
  return part.tokens > 1 && part.tokens <= kMaxDrafts && part.depth > 0 &&
         (batch.purpose == trace::Purpose::kStep || std::cmp_equal(part.outputs, part.tokens));
}

struct PhaseNames {
  explicit PhaseNames(trace::Reader& reader);

  trace::StringId of(TokenKind kind) const;

  trace::StringId prefill, decode, mixed, evaluate, warmup, depth_fill, sampling, draft, encode;
};

// One sequence's part of a phase that has not been passed on yet.
struct PartInPhase {
  HeldEvents::Entry* entry = nullptr;
  std::size_t place = 0;

  trace::SequenceTokens* operator->() const { return &entry->begin().sequences[place]; }
  trace::SequenceTokens& operator*() const { return *operator->(); }
  // Names this part. The phase gets the name that all its parts share, or else "mixed".
  void name(TokenKind kind, const PhaseNames& names) const;
};

}  // namespace lmprof::analysis
