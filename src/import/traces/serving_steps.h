// The annotations with which vLLM and SGLang name each batch in a PyTorch profile.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace lmprof::import {

struct ServingStep {
  const char* phase;
  std::uint32_t tokens;
};

std::optional<ServingStep> serving_step_named(const std::string& annotation);

}  // namespace lmprof::import
