// Parses vLLM's and SGLang's batch annotations into a phase name and a token count.
#include "import/traces/serving_steps.h"

#include <cstdio>

namespace lmprof::import {

std::optional<ServingStep> serving_step_named(const std::string& annotation) {
  const char* text = annotation.c_str();
  unsigned prompt = 0;
  unsigned generated = 0;
  const bool is_step =
      std::sscanf(text, "execute_context_%*u(%9u)_generation_%*u(%9u", &prompt, &generated) == 2 ||
      std::sscanf(text, "execute_%*u_context_%*u(sq%9u%*[^)])_generation_%*u(sq%9u", &prompt,
                  &generated) == 2 ||
      std::sscanf(text, "step[EXTEND bs=%*u toks=%9u", &prompt) == 1 ||
      std::sscanf(text, "step[DECODE bs=%9u", &generated) == 1;
  if (!is_step || prompt + generated == 0) return std::nullopt;
  return ServingStep{prompt == 0      ? "decode"
                     : generated == 0 ? "prefill"
                                      : "mixed",
                     prompt + generated};
}

}  // namespace lmprof::import
