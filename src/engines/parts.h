// The parts of a language model, and how to tell an op's part from its names.
#pragma once

#include <array>

#include "trace/definitions.h"

namespace lmprof::engines {

enum class Part : std::uint8_t {
  kOther,
  kEmbedding,
  kProjections,
  kAttention,
  kMlp,
  kExperts,
  kRouter,
  kStateSpace,
  kNorm,
  kHead,
  kEncoder,
  kAdapter,
};

inline const char* name_of(Part part) {
  constexpr std::array kNames = {"other",       "embedding",   "attention projections",
                                 "attention",   "mlp",         "experts",
                                 "router",      "state space", "norm",
                                 "output head", "encoder",     "adapter"};
  return kNames.at(static_cast<std::size_t>(part));
}

// kOther if neither its weight, its module, its name nor its op tells.
Part part_by_names(const trace::Kernel& kernel, const trace::Definitions& defined);

// The same for a weight's name.
Part part_of_weight(std::string_view name, bool is_multiplied);

// Whether it multiplies matrices, also going by the names that compilers give their kernels.
bool is_multiplication(const trace::Kernel& kernel, const trace::Definitions& defined);

}  // namespace lmprof::engines
