// What ggml's ops are, and what one run of one has to do, from its shapes and types.
#pragma once

#include <optional>

#include "analysis/batch_costs.h"
#include "trace/definitions.h"

namespace lmprof::analysis::ggml {

inline constexpr char kMultiplication[] = "MUL_MAT";
inline constexpr char kExpertMultiplication[] = "MUL_MAT_ID";
inline constexpr char kFlashAttention[] = "FLASH_ATTN_EXT";
inline constexpr char kLookup[] = "GET_ROWS";

// With those of experts.
inline bool is_multiplication(const KernelTotal& kernel) {
  return kernel.op && kernel.op->starts_with(kMultiplication);
}
// Without flash attention, it is several nodes whose names start alike.
inline bool is_attention(const KernelTotal& kernel) {
  return kernel.op == kFlashAttention || kernel.node.value_or(kernel.name).starts_with("kq");
}

Growth growth_of(const trace::Kernel& kernel, const trace::Definitions& defined);
// The padded length of the KV cache, if the kernel shows it, and else 0.
std::uint64_t cache_length_in(const trace::Kernel& kernel, const trace::Definitions& defined);

enum class Arithmetic { kFloat, kHalf, kBytes };

struct OpDemand {
  double flops = 0;
  double bytes = 0;
  double streamed_bytes = 0;
  Arithmetic arithmetic = Arithmetic::kFloat;
};

// Of the model's weights, those that the kernel reads for any one token.
double weight_bytes_of(const trace::Kernel& kernel, const trace::Definitions& defined);

// `positions` is how many of a KV cache each token attends to, or not a number. Nothing for an op
// or a type that is not known.
std::optional<OpDemand> demand_of(const trace::Kernel& kernel, double positions,
                                  const trace::Definitions& defined);

}  // namespace lmprof::analysis::ggml
