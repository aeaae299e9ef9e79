// Matches each part of a batch to the recent sequence that ended at its position, or starts a new
// one.
#include "analysis/classifier/unnamed_sequences.h"

#include <algorithm>

namespace lmprof::analysis {
namespace {

constexpr std::int64_t kMaxInParallel = 256;

}  // namespace

// With parallel requests, a sequence sits out the batches that others' prompts fill.
void UnnamedSequences::set_parallel(std::int64_t requests) {
  max_wait_ = requests > 1 ? 4 * std::min(requests, kMaxInParallel) : 1;
}

// Finds the most recent sequence that continues at `position` and is not in this batch yet.
UnnamedSequences::Known* UnnamedSequences::find(std::int64_t position, bool has_logits) {
  Known* found = nullptr;
  for (Known& sequence : known_) {
    const std::uint64_t age = batches_ - sequence.last_batch;
    if (age == 0 || age > max_wait_ || sequence.next_position != position ||
        sequence.has_logits != has_logits) {
      continue;
    }
    if (found == nullptr || sequence.last_batch > found->last_batch) found = &sequence;
  }
  return found;
}

UnnamedSequences::Known& UnnamedSequences::start() {
  const auto oldest = std::ranges::min_element(known_, {}, &Known::last_batch);
  const bool is_reusable = oldest != known_.end() && (batches_ - oldest->last_batch > max_wait_ ||
                                                      std::ssize(known_) == kMaxInParallel);
  Known& sequence = is_reusable ? *oldest : known_.emplace_back();
  sequence.id = next_id_;
  next_id_ = next_id_ < INT32_MAX ? next_id_ + 1 : 0;
  return sequence;
}

void UnnamedSequences::assign(trace::SequenceTokens& part) {
  const bool has_logits = part.outputs != 0;
  // A prompt's last batch may hold one token, at the place where an earlier answer ended.
  Known* sequence = find(part.depth, false);
  Known* generating = nullptr;
  if (part.tokens == 1 && has_logits) {
    generating = find(part.depth, true);
    if (generating == nullptr && shift_ != 0)
      generating = find(std::int64_t{part.depth} - shift_, true);
  }
  const bool is_generated = generating != nullptr &&
                            (sequence == nullptr || generating->last_batch >= sequence->last_batch);
  if (is_generated) sequence = generating;
  if (sequence == nullptr) sequence = &start();
  *sequence = {sequence->id, part.depth >= 0 ? std::int64_t{part.depth} + part.tokens : -1,
               has_logits, batches_};
  part.sequence = sequence->id;
  if (part.input == trace::Input::kUnderWay) return;
  part.input = is_generated ? trace::Input::kSampled : trace::Input::kGiven;
}

void UnnamedSequences::follow(std::vector<trace::SequenceTokens>& batch, bool follows_idle_time) {
  ++batches_;
  if (follows_idle_time) known_.clear();
  // A prompt may pass the very position at which another request generates. What can only be a
  // prompt goes first, so that a generated token can't take its sequence.
  for (const bool may_be_generated : {false, true}) {
    for (trace::SequenceTokens& part : batch) {
      if ((part.tokens == 1 && part.outputs != 0) == may_be_generated) assign(part);
    }
  }
  shift_ = 0;
}

}  // namespace lmprof::analysis
