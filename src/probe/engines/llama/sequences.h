// Tells prompt tokens from generated ones. A batch's size can't: a prompt's last batch may hold one
// token, and a server mixes both kinds. A token is generated if it is the one that was just
// sampled, at the position after the one it was sampled from.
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
  bool generated;
};

struct SampledFrom {
  SequenceId sequence;
  Position depth;  // tokens in the sequence; the sampled one comes next
};

class Sequences {
 public:
  void clear();

  // `next_position` is where a batch without positions starts.
  std::span<Slice> slice(const Batch& batch, Position next_position);
  // After the sliced batch was evaluated. `prompt_may_go_on` if it was as large as a batch can be,
  // in a program that would sample before it generates.
  void commit(bool prompt_may_go_on);

  // The program waited for the last batch's results.
  void mark_awaited() { awaited_through_ = batch_number_; }
  // The program shifted its context, so remembered positions no longer hold.
  void forget_positions();

  // `index` is the sampler's: a place in the last batch, or counted from its end if negative.
  SampledFrom locate_output(std::int32_t index) const;
  void add_sample(SampledFrom from, Token token, const void* sampler = nullptr);
  // A sampler lives as long as its request. Should the next request go on from that one's last
  // token, the token is its prompt.
  void end_request_of(const void* sampler);
  // The program went on with another token than the sampler chose, as draft models do.
  void replace_last_sample(Token token);

 private:
  struct State {
    Position next_position;
    std::uint32_t batch_number;
    bool awaits_result;  // its last batch asked for output, and nothing was sampled from it
  };
  struct Sample {
    SampledFrom from;
    Token token;
    const void* request;  // its sampler, unless the program may make one for every token
  };

  bool is_generated(const Slice& slice) const;
  State& state_of(SequenceId sequence) {
    return states_[static_cast<std::uint32_t>(sequence) % kMaxSequences];
  }

  std::array<Slice, kMaxSequences> slices_{};
  std::size_t slice_count_ = 0;
  std::array<State, kMaxSequences> states_{};
  std::array<const void*, kMaxSequences> last_samplers_{};
  std::array<Sample, 2 * kMaxSequences> samples_{};  // those not evaluated yet, oldest first
  std::size_t sample_count_ = 0;
  std::uint32_t batch_number_ = 0;
  std::uint32_t awaited_through_ = 0;
};

}  // namespace lmprof::probe::llama
