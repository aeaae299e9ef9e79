// The arithmetic and the bytes of one run of a ggml op, from its shapes and types.
#pragma once

#include <optional>

#include "trace/definitions.h"

namespace lmprof::analysis {

enum class Arithmetic { kFloat, kHalf, kBytes };

struct OpDemand {
  double flops = 0;
  double bytes = 0;
  double streamed_bytes = 0;
  Arithmetic arithmetic = Arithmetic::kFloat;
};

// `depth` is how many positions of a KV cache are in use, or not a number. Nothing for an op or a
// type that is not known.
std::optional<OpDemand> demand_of(const trace::Kernel& kernel, double depth,
                                  const trace::Definitions& defined);

}  // namespace lmprof::analysis
