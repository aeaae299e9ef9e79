// Choosing a token takes a good part of the time that computing it does.
#include "analysis/findings/evidence.h"

namespace lmprof::analysis::findings {

Result slow_sampling(const Evidence& run) {
  const PhaseTotal& sampling = run.phase(kSampling);
  // Gathering the candidates is no step, and no flag saves it. Nor do the usual samplers take long.
  double steps_ms = 0;
  bool narrows_first = false;
  for (const NamedTotal& step : sampling.steps) {
    steps_ms += step.total_ms;
    narrows_first = narrows_first || step.name == "top-k";
  }
  const double cost_ms = sampling.steps.empty() ? sampling.total_ms : steps_ms;
  const double decode_ms = run.phase(kDecode).total_ms;
  if (decode_ms == 0 || cost_ms < decode_ms / 20 || ratio(cost_ms, sampling.tokens) < 0.5)
    return std::nullopt;

  const NamedTotal* slowest = sampling.steps.empty() ? nullptr : &sampling.steps.front();
  // That is the usual first step, and the cheapest way through a vocabulary.
  if (slowest != nullptr && slowest->name == "top-k" && slowest->total_ms > 0.7 * steps_ms)
    return std::nullopt;
  std::string advice = "Sample from fewer candidates, with a top-k limit.";
  if (slowest != nullptr && (slowest->name == "grammar" || slowest->name == "llguidance")) {
    advice = run.advise("Simplify the grammar, or build llama.cpp with -DLLAMA_LLGUIDANCE=ON.",
                        "Simplify the grammar.");
  } else if (slowest != nullptr && (slowest->name == "dry" || slowest->name == "penalties")) {
    advice = run.advise(
        "Turn that sampler off (--dry-multiplier 0, --repeat-penalty 1), or put top_k before it in "
        "--samplers.",
        "Turn that sampler off.");
  } else if (slowest != nullptr) {
    advice = run.advise(narrows_first
                            ? "Try --top-k 40, with top_k first in --samplers."
                            : "Try --top-k 40, so that the others don't sort the whole vocabulary.",
                        advice);
  }
  return Finding{
      .title = "Slow sampling",
      .message = fmt::format("Sampling takes {:.2f} ms a token, beside {:.2f} ms of decode.",
                             ratio(sampling.total_ms, sampling.tokens),
                             ratio(decode_ms, run.phase(kDecode).tokens)) +
                 (slowest != nullptr ? fmt::format(" Of that, {} takes {:.2f} ms.", slowest->name,
                                                   ratio(slowest->total_ms, sampling.tokens))
                                     : ""),
      .advice = advice,
      .cost_ms = cost_ms,
      .bound = slowest != nullptr ? kAbout : kAtMost,
      .evidence = {{"sampling_ms_per_token", ratio(sampling.total_ms, sampling.tokens)}}};
}

}  // namespace lmprof::analysis::findings
