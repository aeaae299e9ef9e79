// Finding: sampling a token takes a significant time, compared with decoding it.
#include "analysis/findings/checks.h"
#include "facts/facts.h"

namespace lmprof::analysis::findings {
namespace {

engines::Change change_for(const std::string& step, bool narrows_first) {
  const auto is_one_of = [&](std::initializer_list<const char*> starts) {
    return std::ranges::any_of(starts, [&](const char* start) { return step.starts_with(start); });
  };
  if (is_one_of({"grammar", "llguidance"})) return kSimplerGrammar;
  if (is_one_of({"dry", "penalties"})) return kNoPenalties;
  if (is_one_of({"mirostat"})) return kNoMirostat;
  if (is_one_of({"logit-bias", "logit bias"})) return kFewerBiases;
  // These take as long as there are candidates. The last three stand for a whole chain.
  if (is_one_of({"top-", "min-p", "typical", "xtc", "temp", "dist", "greedy", "sampler",
                 "CPU sampler", "GPU sampler"}))
    return narrows_first ? kTopKFirst : kTopK;
  return kCheaperStep;
}

std::string main_function(const Evidence& run) {
  for (const HostWork& work : run.summary.profile.host_work) {
    if (work.phase != kSampling) continue;
    const HostWork::Share& most = work.functions.front();
    return fmt::format(" Much of it is in {:.60}.", most.mostly_in.value_or(most.function));
  }
  return {};
}

}  // namespace

Result slow_sampling(const Evidence& run) {
  const PhaseTotal& sampling = run.phase(kSampling);
  // Only the samplers' steps count, where known. The rest gathers candidates, which no flag avoids.
  double steps_ms = 0;
  bool narrows_first = false;
  for (const NamedTotal& step : sampling.steps) {
    steps_ms += step.total_ms;
    narrows_first = narrows_first || step.name == "top-k";
  }
  const double cost_ms = sampling.steps.empty() ? sampling.total_ms : steps_ms;
  const double decode_ms = run.phase(kDecode).total_ms;
  // Without steps, the time includes the bookkeeping that every token needs.
  if (decode_ms == 0 || cost_ms < decode_ms / (sampling.steps.empty() ? 5 : 20) ||
      ratio(cost_ms, sampling.tokens) < 0.5)
    return std::nullopt;

  // Where it is made of ops, its threads wait for each other, and a lost core costs it most.
  std::vector<Interval> times;
  for (const Phase* phase : run.own_phases()) {
    if (sampling.steps.empty() && run.defined[phase->name] == kSampling)
      times.push_back(phase->time);
  }
  if (Contention(run.sensors.over(std::move(times))).queued_ms > cost_ms / 4) return std::nullopt;

  const NamedTotal* slowest = sampling.steps.empty() ? nullptr : &sampling.steps.front();
  // Top-k is the usual first step, and the cheapest way through a vocabulary.
  if (slowest != nullptr && slowest->name == "top-k" && slowest->total_ms > 0.7 * steps_ms)
    return std::nullopt;
  return Finding{
      .title = "Slow sampling",
      .message = fmt::format("Sampling takes {:.2f} ms a token, beside {:.2f} ms of decode.",
                             ratio(sampling.total_ms, sampling.tokens),
                             ratio(decode_ms, run.phase(kDecode).tokens)) +
                 (slowest != nullptr ? fmt::format(" Of that, {} takes {:.2f} ms.", slowest->name,
                                                   ratio(slowest->total_ms, sampling.tokens))
                                     : main_function(run)),
      .remedy = {slowest != nullptr                      ? change_for(slowest->name, narrows_first)
                 : run.text(facts::kSampler) == "greedy" ? kCheaperStep
                                                         : kFewerCandidates},
      .cost_ms = cost_ms,
      .bound = slowest != nullptr ? kAbout : kAtMost,
      .evidence = {{"sampling_ms_per_token", ratio(sampling.total_ms, sampling.tokens)}}};
}

}  // namespace lmprof::analysis::findings
