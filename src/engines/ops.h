// What an engine can say about its ops, for the roofline, the findings and `predict`.
#pragma once

#include <optional>
#include <string_view>

#include "trace/definitions.h"

namespace lmprof::engines {

struct OpTraits {
  bool multiplies = false;           // it is a matrix multiplication
  bool attends = false;              // it is attention, or one of attention's ops
  bool is_fused_attention = false;   // it is all of attention in one op, as flash attention is
  bool looks_up_embeddings = false;  // such an op stays on the CPU by design
  bool belongs_on_gpu = false;       // it should run on the GPU if the model uses one
  bool is_for_training = false;      // as dropout is
  bool only_passes_on = false;       // it makes a view, or calls the op that does the work
  bool scales_or_shifts = false;     // behind a norm, it applies that norm's gain or bias
  bool stands_alone = false;         // a compiler could not fuse it into a multiplication
  std::uint64_t sums_over = 0;       // the width of a reduction, which may be a norm
};

enum class Arithmetic { kFloat, kHalf, kBytes };

// What one run of a kernel has to do.
struct OpCost {
  double flops = 0;
  double bytes = 0;           // read and written; 0 if unknown, and then it has no limit
  double streamed_bytes = 0;  // of those, weights and the KV cache
  Arithmetic arithmetic = Arithmetic::kFloat;
  double weight_bytes = 0;        // the bytes of model weights that it reads for a single token
  trace::StringId weight_type{};  // only if the type tells which of the engine's kernels runs
  bool widens_weights = false;    // to floats, where the engine could be told to use 8-bit integers
  double keys = 0;  // that attention works through, masked or not, where CacheUse doesn't say
};

// How a kernel reads the KV cache.
struct CacheUse {
  bool skips_masked = false;  // else it works through the padding too
  std::uint64_t length = 0;   // with the padding; 0 if the kernel doesn't show it
};

// Each function returns no value for an op that is not the engine's. A trace need not name its
// engine, and several engines may share the same ops, so an op is recognised by its name alone.
struct Ops {
  std::optional<OpTraits> (*traits_of)(std::string_view op, std::string_view node) = nullptr;
  // `positions` is how many KV cache positions each token attends to, or NaN if unknown.
  std::optional<OpCost> (*cost_of)(const trace::Kernel&, double positions,
                                   const trace::Definitions&) = nullptr;
  std::optional<CacheUse> (*cache_use_of)(const trace::Kernel&,
                                          const trace::Definitions&) = nullptr;
  // If an adapter wraps this node's module, the wrapper's node. Its own ops add the adapter in.
  std::optional<std::string_view> (*adapter_around)(std::string_view node) = nullptr;
};

// These ask each engine in turn, and return the first answer.
OpTraits traits_of(std::string_view op, std::string_view node = {});
std::optional<OpCost> cost_of(const trace::Kernel& kernel, double positions,
                              const trace::Definitions& defined);
std::optional<CacheUse> cache_use_of(const trace::Kernel& kernel,
                                     const trace::Definitions& defined);
std::optional<std::string_view> adapter_around(std::string_view node);

}  // namespace lmprof::engines
