// Choosing a token takes a good part of the time that computing it does.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {
namespace {

constexpr char kFewerCandidates[] = "Sample from fewer candidates, with a top-k limit.";

std::string advice_on(const std::string& step, bool narrows_first, const Evidence& run) {
  const auto is_one_of = [&](std::initializer_list<const char*> starts) {
    return std::ranges::any_of(starts, [&](const char* start) { return step.starts_with(start); });
  };
  if (is_one_of({"grammar", "llguidance"})) {
    return run.advise("Simplify the grammar, or build llama.cpp with -DLLAMA_LLGUIDANCE=ON.",
                      "Simplify the grammar.");
  }
  if (is_one_of({"dry", "penalties"})) {
    return run.advise(
        "Turn that sampler off (--dry-multiplier 0, --repeat-penalty 1), or put top_k before it in "
        "--samplers.",
        "Turn that sampler off.");
  }
  if (is_one_of({"mirostat"})) {
    return run.advise(
        "Mirostat goes through the whole vocabulary, whatever the other samplers are. Try "
        "--mirostat 0.",
        "Turn Mirostat off.");
  }
  if (is_one_of({"logit-bias", "logit bias"})) return "Bias or ban fewer tokens.";
  // These take as long as there are candidates. The last three stand for a whole chain.
  if (is_one_of({"top-", "min-p", "typical", "xtc", "temp", "dist", "greedy", "sampler",
                 "CPU sampler", "GPU sampler"})) {
    return run.advise(narrows_first
                          ? "Try --top-k 40, with top_k first in --samplers."
                          : "Try --top-k 40, so that the others don't sort the whole vocabulary.",
                      kFewerCandidates);
  }
  return "See whether that step can be left out, or made cheaper.";
}

}  // namespace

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
  return Finding{
      .title = "Slow sampling",
      .message = fmt::format("Sampling takes {:.2f} ms a token, beside {:.2f} ms of decode.",
                             ratio(sampling.total_ms, sampling.tokens),
                             ratio(decode_ms, run.phase(kDecode).tokens)) +
                 (slowest != nullptr ? fmt::format(" Of that, {} takes {:.2f} ms.", slowest->name,
                                                   ratio(slowest->total_ms, sampling.tokens))
                                     : ""),
      .advice =
          slowest != nullptr ? advice_on(slowest->name, narrows_first, run) : kFewerCandidates,
      .cost_ms = cost_ms,
      .bound = slowest != nullptr ? kAbout : kAtMost,
      .evidence = {{"sampling_ms_per_token", ratio(sampling.total_ms, sampling.tokens)}}};
}

}  // namespace lmprof::analysis::findings
