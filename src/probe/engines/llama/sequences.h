// Cuts a llama.cpp batch into its sequences, and tells whether each starts with a token that was
// just sampled. That distinguishes generation from a prompt. Only the answer leaves the process,
// and never a token.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "probe/engines/llama/library.h"

namespace lmprof::probe::llama {

inline constexpr std::size_t kMaxSequences = 256;  // LLAMA_MAX_SEQ
inline constexpr Position kUnknownPosition = -1;

// One sequence's tokens in a batch.
struct Slice {
  SequenceId sequence;
  Position position;  // of the first token
  Token first_token;
  std::uint32_t tokens;
  std::uint32_t outputs;
  std::int32_t last_output_index;  // in the batch
  Position last_output_position;
};

struct SampledFrom {
  SequenceId sequence;
  Position depth;  // tokens in the sequence; the sampled one comes next
};

class Sequences {
 public:
  void clear() { slice_count_ = sample_count_ = 0; }

  // Cuts the batch into one slice for each sequence. `next_position` is where a batch without
  // positions starts.
  std::span<const Slice> slice(const Batch& batch, Position next_position);
  // Whether the slice's first token was sampled from this context, for that position, and has not
  // been evaluated since.
  bool has_sampled(const Slice& slice) const;
  // Call it once the batch from `slice` has been evaluated. Forgets the samples that it used up.
  void commit();
  // Whether the last batch has several outputs for one sequence, as when drafts are verified.
  bool has_drafts() const;

  // Call it when the program shifts its context, since remembered positions then no longer hold.
  void forget_positions();

  // Which sequence and position a row of logits is for. `index` is what the program gave the
  // sampler: a place in the last batch, counted from its end if negative.
  SampledFrom locate_output(std::int32_t index) const;
  void add_sample(SampledFrom from, Token token, const void* sampler = nullptr);
  // Call it when a sampler is freed, which ends its request. If the next request's prompt goes on
  // from that one's last token, the token then counts as given and not as sampled.
  void end_request_of(const void* sampler);
  // Call it with the token that the program accepted. That may differ from the sampler's choice, as
  // with draft models.
  void replace_last_sample(Token token);

 private:
  struct Sample {
    SampledFrom from;
    Token token;
    const void* request;  // its sampler; null if the program may make one for every token
  };

  std::span<const Slice> slices() const { return {slices_.data(), slice_count_}; }

  std::array<Slice, kMaxSequences> slices_{};
  std::size_t slice_count_ = 0;
  std::array<const void*, kMaxSequences> last_samplers_{};
  std::array<Sample, 2 * kMaxSequences> samples_{};  // those not evaluated yet, oldest first
  std::size_t sample_count_ = 0;
};

}  // namespace lmprof::probe::llama
