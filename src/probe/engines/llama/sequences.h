// Cuts a batch into its sequences, and knows whether each starts with a token that was just
// sampled. Only that leaves the process, and never a token.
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

  // `next_position` is where a batch without positions starts.
  std::span<const Slice> slice(const Batch& batch, Position next_position);
  // Whether its first token was sampled here, for that position, and has not been evaluated here.
  bool has_sampled(const Slice& slice) const;
  // After the sliced batch was evaluated.
  void commit();
  bool has_drafts() const;

  // The program shifted its context, so remembered positions no longer hold.
  void forget_positions();

  // `index` is the sampler's: a place in the last batch, or counted from its end if negative.
  SampledFrom locate_output(std::int32_t index) const;
  void add_sample(SampledFrom from, Token token, const void* sampler = nullptr);
  // A sampler lives as long as its request. Should the next request go on from that one's last
  // token, the token is given, and not sampled.
  void end_request_of(const void* sampler);
  // The program went on with another token than the sampler chose, as draft models do.
  void replace_last_sample(Token token);

 private:
  struct Sample {
    SampledFrom from;
    Token token;
    const void* request;  // its sampler, unless the program may make one for every token
  };

  std::span<const Slice> slices() const { return {slices_.data(), slice_count_}; }

  std::array<Slice, kMaxSequences> slices_{};
  std::size_t slice_count_ = 0;
  std::array<const void*, kMaxSequences> last_samplers_{};
  std::array<Sample, 2 * kMaxSequences> samples_{};  // those not evaluated yet, oldest first
  std::size_t sample_count_ = 0;
};

}  // namespace lmprof::probe::llama
