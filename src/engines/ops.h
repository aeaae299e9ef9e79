// What an engine can say about its ops, for the roofline, the findings and `predict`.
#pragma once

#include <optional>
#include <string_view>

#include "trace/definitions.h"

namespace lmprof::engines {

struct OpTraits {
  bool multiplies = false;           // matrices
  bool attends = false;              // it is attention, or one of attention's ops
  bool is_fused_attention = false;   // all of it, as flash attention is
  bool looks_up_embeddings = false;  // which stays on the CPU by design
  bool belongs_on_gpu = false;       // if the model has one
};

enum class Arithmetic { kFloat, kHalf, kBytes };

// What one run of a kernel on the CPU has to do.
struct OpCost {
  double flops = 0;
  double bytes = 0;           // read and written
  double streamed_bytes = 0;  // of those, weights and the KV cache
  Arithmetic arithmetic = Arithmetic::kFloat;
  double weight_bytes = 0;  // of the model's weights, those that it reads for any one token
};

// How a kernel reads the KV cache.
struct CacheUse {
  bool skips_masked = false;  // else it works through the padding too
  std::uint64_t length = 0;   // with the padding; 0 if the kernel doesn't show it
};

// Each gives nothing for an op that is not the engine's. A trace need not name its engine, and
// several engines may share one's ops, so an op is known by its name alone.
struct Ops {
  std::optional<OpTraits> (*traits_of)(std::string_view op, std::string_view node) = nullptr;
  // `positions` is how many of a KV cache each token attends to, or not a number.
  std::optional<OpCost> (*cost_of)(const trace::Kernel&, double positions,
                                   const trace::Definitions&) = nullptr;
  std::optional<CacheUse> (*cache_use_of)(const trace::Kernel&,
                                          const trace::Definitions&) = nullptr;
};

// From whichever engine knows the op.
OpTraits traits_of(std::string_view op, std::string_view node = {});
std::optional<OpCost> cost_of(const trace::Kernel& kernel, double positions,
                              const trace::Definitions& defined);
std::optional<CacheUse> cache_use_of(const trace::Kernel& kernel,
                                     const trace::Definitions& defined);

}  // namespace lmprof::engines
