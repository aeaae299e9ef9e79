// What each op cost in each batch, and how its shapes say that this grows. Memory follows the
// number of batches times that of ops.
#pragma once

#include <compare>

#include "analysis/summary.h"
#include "trace/reader.h"

namespace lmprof::analysis {

enum class Growth {
  kNone,             // works on a batch's last token alone, as the output layer does
  kTokens,           // with the tokens of the batch
  kMaskedAttention,  // with those, times the positions that they attend to
  kPaddedAttention,  // with those, times the padded length of the KV cache
  kUnknown,          // has no shapes
};

struct OpGroup {
  std::string op;
  std::string backend;
  Growth growth = Growth::kUnknown;

  auto operator<=>(const OpGroup&) const = default;
};

// Of one sequence. What the ops leave of the batch's time is under an empty name.
struct BatchCost {
  int segment = 0;
  bool is_prefill = false;
  std::int64_t tokens = 0;
  std::int64_t depth = 0;  // before it
  double total_ms = 0;
  std::vector<std::pair<std::size_t, double>> ms;  // by place in `groups`
};

struct BatchCosts {
  Summary summary;
  std::vector<OpGroup> groups;
  std::vector<BatchCost> batches;
  std::uint64_t cache_padding = 0;  // divides every length that attention saw; 0 if it saw none
};

BatchCosts cost_batches(trace::Reader& reader);

}  // namespace lmprof::analysis
