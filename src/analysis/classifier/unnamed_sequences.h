// Follows the sequences of an engine that names none, such as ollama, by their positions.
#pragma once

#include <vector>

#include "trace/events.h"

namespace lmprof::analysis {

class UnnamedSequences {
 public:
  // How many requests the engine serves at once.
  void set_parallel(std::int64_t requests);
  // Some sequence's context was full, and the engine has moved its positions by `amount`.
  void shift(std::int32_t amount) { shift_ = amount; }
  // Gives each part its sequence and its input. A token was sampled if it directly follows one that
  // logits were just made for, unless the engine has been idle since: an engine is never idle in
  // the middle of an answer.
  void follow(std::vector<trace::SequenceTokens>& batch, bool follows_idle_time);

 private:
  struct Known {
    std::int32_t id = 0;
    std::int64_t next_position = 0;
    bool has_logits = false;
    std::uint64_t last_batch = 0;  // from 1
  };

  Known* find(std::int64_t position, bool has_logits);
  Known& start();
  void assign(trace::SequenceTokens& part);

  std::vector<Known> known_;
  std::uint64_t batches_ = 0;
  std::uint64_t max_wait_ = 1;  // a sequence that sits out more batches than this has ended
  std::int32_t next_id_ = 0;
  std::int32_t shift_ = 0;
};

}  // namespace lmprof::analysis
