#include "probe/engines/ollama/sequences.h"

#include <algorithm>

#include "probe/runtime/phases.h"

namespace lmprof::probe::ollama {
namespace {

constexpr std::int32_t kUnknown = -1;

// Where the tokens of the sequence that starts at `first` end.
std::size_t end_of_run(const Batch& batch, std::size_t first) {
  std::size_t last = first;
  while (last + 1 < batch.tokens && !batch.is_output(last) &&
         (batch.positions.empty() || batch.positions[last + 1] == batch.positions[last] + 1)) {
    ++last;
  }
  return last + 1;
}

}  // namespace

// With several, a sequence sits out the batches that others' prompts fill.
void Sequences::set_parallel(std::uint32_t requests) {
  patience_ = requests > 1 ? 4 * std::uint64_t{requests} : 1;
}

// Of those that are not in this batch yet, the one that ran last.
Sequences::Sequence* Sequences::find(std::int32_t position, bool has_logits) {
  Sequence* found = nullptr;
  for (Sequence& sequence : std::span(sequences_.data(), sequence_count_)) {
    const std::uint64_t age = batches_ - sequence.last_batch;
    if (age == 0 || age > patience_ || sequence.next_position != position ||
        sequence.has_logits != has_logits) {
      continue;
    }
    if (found == nullptr || sequence.last_batch > found->last_batch) found = &sequence;
  }
  return found;
}

Sequences::Sequence* Sequences::find_generating(std::int32_t position) {
  Sequence* found = find(position, true);
  return found == nullptr && shift_ != 0 ? find(position - shift_, true) : found;
}

Sequences::Sequence& Sequences::start() {
  const std::span known(sequences_.data(), sequence_count_);
  auto oldest = std::ranges::min_element(known, {}, &Sequence::last_batch);
  const bool is_reusable =
      oldest != known.end() && (batches_ - oldest->last_batch > patience_ || known.size() == kMost);
  Sequence& sequence = is_reusable ? *oldest : sequences_[sequence_count_++];
  sequence.id = next_id_;
  next_id_ = next_id_ < INT32_MAX ? next_id_ + 1 : 0;
  return sequence;
}

void Sequences::assign(abi::SequenceTokens& part, bool has_logits) {
  // A prompt's last batch may hold one token, at the place where an earlier answer ended.
  Sequence* sequence = find(part.depth, false);
  Sequence* generating = part.tokens == 1 && has_logits ? find_generating(part.depth) : nullptr;
  const bool is_generated = generating != nullptr &&
                            (sequence == nullptr || generating->last_batch >= sequence->last_batch);
  if (is_generated) sequence = generating;
  if (sequence == nullptr) sequence = &start();
  *sequence = {
      sequence->id,
      part.depth != kUnknown ? part.depth + static_cast<std::int32_t>(part.tokens) : kUnknown,
      has_logits, batches_};
  part.sequence = sequence->id;
  part.phase = (is_generated ? phase_names::decode : phase_names::prefill).id();
}

std::span<const abi::SequenceTokens> Sequences::follow(const Batch& batch) {
  ++batches_;
  std::size_t count = 0;
  for (std::size_t first = 0; first < batch.tokens; ++count) {
    const std::size_t end = count + 1 < kMost ? end_of_run(batch, first) : batch.tokens;
    parts_[count] = {.depth = batch.positions.empty() ? kUnknown : batch.positions[first],
                     .tokens = static_cast<std::uint32_t>(end - first)};
    assign(parts_[count], batch.is_output(end - 1));
    first = end;
  }
  shift_ = 0;
  return {parts_.data(), count};
}

}  // namespace lmprof::probe::ollama
