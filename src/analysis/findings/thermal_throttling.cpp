// Finding: tokens slow down as the chip heats up and its clock falls.
#include "analysis/findings/checks.h"
#include "analysis/phases/tokens.h"

namespace lmprof::analysis::findings {
namespace {

struct State {
  double ms;
  double mhz;
  double celsius;
};

State usual(std::span<const State> tokens) {
  return {median_of(tokens, std::mem_fn(&State::ms)), median_of(tokens, std::mem_fn(&State::mhz)),
          median_of(tokens, std::mem_fn(&State::celsius))};
}

}  // namespace

Result thermal_throttling(const Evidence& run) {
  const auto clock = run.uses_gpu_in(kDecode) ? &TokenRow::gpu_mhz : &TokenRow::cpu_mhz;
  std::vector<State> tokens;
  for (const TokenRow& token : tokens_of_segment(run.summary.tokens, run.segment.number)) {
    if (!token.is_first && token.*clock && token.temperature_c)
      tokens.push_back({token.evaluation_ms, *(token.*clock), *token.temperature_c});
  }
  if (tokens.size() < 40) return std::nullopt;
  const State first = usual(std::span(tokens).first(tokens.size() / 10));
  const State last = usual(std::span(tokens).last(tokens.size() / 4));
  // Phones limit their case's temperature, and throttle long before the chip is hot.
  const bool is_hot =
      last.celsius >= 70 || (last.celsius >= 40 && last.celsius >= first.celsius + 5);
  if (!is_hot || last.mhz > 0.9 * first.mhz || last.ms < 1.1 * first.ms) return std::nullopt;

  // Count only the slowdown that the clock explains, since the context has grown too.
  double cost_ms = 0;
  for (const State& token : tokens)
    cost_ms += std::max(0.0, std::min(token.ms - first.ms, token.ms * (1 - token.mhz / first.mhz)));
  if (!run.is_significant(cost_ms)) return std::nullopt;
  // Where the firmware names the cause, that finding has this cost.
  for (const Result& named : {firmware_throttling(run), under_voltage(run)}) {
    if (named && run.is_significant(named->cost_ms)) return std::nullopt;
  }
  return Finding{
      .title = "Thermal throttling",
      .message = fmt::format("A token went from {:.1f} to {:.1f} ms, as the temperature went from "
                             "{:.0f} to {:.0f} C and the clock from {:.0f} to {:.0f} MHz.",
                             first.ms, last.ms, first.celsius, last.celsius, first.mhz, last.mhz),
      .remedy = {kLessPower, run.fewer_threads()},
      .cost_ms = cost_ms,
      .evidence = {{"first_mhz", first.mhz},
                   {"last_mhz", last.mhz},
                   {"first_celsius", first.celsius},
                   {"last_celsius", last.celsius}}};
}

}  // namespace lmprof::analysis::findings
