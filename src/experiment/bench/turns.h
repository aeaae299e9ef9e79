// Joins what the client saw of each turn with what the server's trace shows.
#pragma once

#include <span>

#include "analysis/summary.h"
#include "experiment/bench/chat.h"

namespace lmprof::bench {

struct Turn {
  std::size_t conversation = 0;  // this and `turn` count from 1
  std::size_t turn = 0;
  int server_start = 0;  // which launch of the server answered this turn
  double begin_s = 0;    // since that launch was ready
  Answer answer;

  // The figures below come from the trace if `is_traced`, and otherwise from `answer`.
  bool is_traced = false;
  std::optional<double> load_ms;
  std::optional<std::int64_t> prompt_tokens;  // the whole chat so far
  std::optional<std::int64_t> reused_tokens;
  std::optional<std::int64_t> generated_tokens;
  std::optional<double> first_token_ms;
  std::optional<double> prefill_per_second;
  std::optional<double> decode_per_second;
  std::optional<double> prefill_j_per_token;
  std::optional<double> decode_j_per_token;
  std::optional<double> memory_bytes;
  std::optional<double> temperature_c;
};

// Fills in the figures of `turns`, which are those of one launch of the server, in order. The
// summary may be empty.
void measure_turns(std::span<Turn> turns, const analysis::Summary& summary);

}  // namespace lmprof::bench
