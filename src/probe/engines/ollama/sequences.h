// Follows a runner's sequences from batch to batch. A graph doesn't name them, so they are known by
// their positions: a token is generated if it directly follows one that logits were just made for.
#pragma once

#include <array>
#include <span>

#include "abi/records.h"
#include "probe/engines/ollama/batch.h"

namespace lmprof::probe::ollama {

class Sequences {
 public:
  // How many requests the runner serves at once.
  void set_parallel(std::uint32_t requests);
  // Some sequence's context was full, and the engine has moved its positions by `amount`.
  void shift(std::int32_t amount) { shift_ = amount; }
  // The batch's tokens by sequence and phase. They last until the next call.
  std::span<const abi::SequenceTokens> follow(const Batch& batch);

 private:
  struct Sequence {
    std::int32_t id;
    std::int32_t next_position;
    bool has_logits;
    std::uint64_t last_batch;  // from 1
  };

  Sequence* find(std::int32_t position, bool has_logits);
  Sequence* find_generating(std::int32_t position);
  Sequence& start();
  // Gives it its sequence and phase.
  void assign(abi::SequenceTokens& part, bool has_logits);

  static constexpr std::size_t kMost = 256;
  std::array<Sequence, kMost> sequences_;
  std::array<abi::SequenceTokens, kMost> parts_;
  std::size_t sequence_count_;
  std::uint64_t batches_;
  std::uint64_t patience_;  // the batches after which a sequence that was in none is over
  std::int32_t next_id_;
  std::int32_t shift_;
};

}  // namespace lmprof::probe::ollama
