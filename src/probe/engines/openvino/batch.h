// Reads what one inference is about to evaluate from its input tensors, and follows the sequences
// from one inference to the next.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "probe/engines/openvino/runtime.h"
#include "probe/runtime/prompt_history.h"

namespace lmprof::probe::openvino {

inline constexpr std::size_t kMaxRows = 1024;

// Where a model has the inputs and the output that tell about a batch; -1 where it lacks one.
struct Ports {
  int ids = -1;
  int embeddings = -1;
  int mask = -1;
  int beams = -1;
  int past_lengths = -1;
  int row_begins = -1;
  int first_cache = -1;
  int logits = -1;

  // Paged attention takes all sequences' tokens as one list, and GenAI owns its KV cache.
  bool is_paged() const { return past_lengths >= 0 && row_begins >= 0; }
  // A stateful model takes a padded row for each sequence, and keeps its KV cache to itself.
  bool is_stateful() const { return mask >= 0 && beams >= 0; }
  bool is_of_language_model() const {
    return (ids >= 0 || embeddings >= 0) && (is_paged() || is_stateful());
  }
};

// The arguments of ModelRunner::forward, which come before an inference with paged attention.
struct Schedule {
  const void* function;
  const Vector<SharedPointer>* requests;  // GenAI's SequenceGroups
  const Vector<std::uint64_t>* chosen;    // places among those
};

// Zeroed memory is a valid object.
class Batch {
 public:
  // Both may throw. After false, the batch has no tokens and no parts.
  bool read_paged(Request& request, const Ports& ports, Id context, const Schedule& schedule);
  bool read_stateful(Request& request, const Ports& ports, Id context, bool is_async);
  void clear();

  std::span<abi::SequenceTokens> parts() { return {parts_.data(), rows_}; }
  std::uint32_t tokens() const { return tokens_; }
  std::uint32_t padding() const { return outer_ * inner_ - tokens_; }
  // The lengths of the two dynamic axes of the model's activations.
  std::uint32_t outer() const { return outer_; }
  std::uint32_t inner() const { return inner_; }

  // The tokens that the sampler has just made of this batch, with a part for each. Of several
  // beams, only the first counts.
  std::span<const abi::SequenceTokens> sampled();

 private:
  // A request, with a row for each of its beams or answers.
  struct Group {
    const void* address;
    std::uint64_t last_batch;
    std::size_t prompt_length;
    std::int32_t sequence;      // of its first row
    std::int32_t first_branch;  // of its second
    std::uint32_t branches;
    PromptFollower prompt;
  };

  struct Answer {
    std::int32_t first_beam;  // the sequence of its request's first row
    // Its generated tokens, only if drafts make their number matter.
    const Vector<std::int64_t>* tokens;
    std::size_t without_drafts;
  };

  Group& group_at(const void* address);
  bool name_paged_rows(Id context, const Schedule& schedule, const Integers& ids);
  void name_group(Group& group, Id context, std::size_t row, std::span<const SharedPointer> beams);
  void follow_beams(Id context, const Integers& parents, std::size_t rows_before);
  std::int32_t take_numbers(std::size_t count);

  std::array<abi::SequenceTokens, kMaxRows> parts_;
  std::array<Answer, kMaxRows> answers_;
  std::array<abi::SequenceTokens, 2 * kMaxRows> sampled_;
  std::array<Group, 2 * kMaxRows> groups_;
  std::size_t groups_used_;
  std::size_t rows_;
  std::uint64_t batches_;
  std::uint32_t tokens_;
  std::uint32_t outer_;
  std::uint32_t inner_;
  std::int32_t numbers_taken_;
  bool was_sampled_;
};

}  // namespace lmprof::probe::openvino
