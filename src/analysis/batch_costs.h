// The input of `lmprof predict`: what each op cost in each batch, and how that cost scales, judging
// by the op's shapes. Memory use grows with the number of batches times the number of ops.
#pragma once

#include <compare>

#include "analysis/summary.h"
#include "trace/reader.h"

namespace lmprof::analysis {

enum class Growth {
  kNone,             // works on a batch's last token alone, as the output layer does
  kTokens,           // grows with the batch's tokens
  kMaskedAttention,  // grows with the tokens times the positions that they attend to
  kPaddedAttention,  // grows with the tokens times the padded length of the KV cache
  kUnknown,          // the op's shapes are not known
};

struct OpGroup {
  std::string op;
  std::string backend;
  Growth growth = Growth::kUnknown;

  auto operator<=>(const OpGroup&) const = default;
};

// The cost of a batch that holds one sequence. Time outside ops is in a group with an empty name.
struct BatchCost {
  int segment = 0;
  bool is_prefill = false;
  std::int64_t tokens = 0;
  std::int64_t depth = 0;  // the tokens in the context before the batch
  double total_ms = 0;
  std::vector<std::pair<std::size_t, double>> ms;  // by index into BatchCosts::groups
  std::int64_t padding = 0;                        // positions that it computed besides its tokens
};

struct BatchCosts {
  Summary summary;
  std::vector<OpGroup> groups;
  std::vector<BatchCost> batches;
  std::uint64_t cache_padding = 0;  // the GCD of all padded KV cache lengths; 0 if there were none
};

BatchCosts cost_batches(trace::Reader& reader);

}  // namespace lmprof::analysis
