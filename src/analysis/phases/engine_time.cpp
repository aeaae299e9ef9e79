// Keeps running sums of each process's work for requests, so that any stretch takes two look-ups.
#include "analysis/phases/engine_time.h"

namespace lmprof::analysis {

double ms_under(std::string_view name, const Phase& batch, const trace::Definitions& defined) {
  double share = 0;
  for (const trace::SequenceTokens& part : batch.sequences)
    share += defined[part.phase] == name ? batch.share_of(part) : 0;
  return share * batch.total_ms();
}

EngineTime::EngineTime(const Phases& phases, const trace::Definitions& defined) {
  for (const Phase& phase : phases) {
    if (phase.outcome != Outcome::kFinished || phase.sequences.empty()) continue;
    sums_[defined[phase.track].pid].push_back(
        {phase.time.begin / kNsPerMs, phase.total_ms(), ms_under(kPrefill, phase, defined)});
  }
  for (auto& [pid, sums] : sums_) {
    std::ranges::stable_sort(sums, {}, &Sum::ms);
    for (std::size_t place = 1; place < sums.size(); ++place) {
      sums[place].all_ms += sums[place - 1].all_ms;
      sums[place].prefill_ms += sums[place - 1].prefill_ms;
    }
  }
}

EngineTime::Sum EngineTime::before(std::int32_t pid, double ms) const {
  const auto sums = sums_.find(pid);
  if (sums == sums_.end()) return {};
  const auto after = std::ranges::lower_bound(sums->second, ms, {}, &Sum::ms);
  return after != sums->second.begin() ? after[-1] : Sum();
}

void EngineTime::split_wait(RequestRow& row, std::int32_t pid, double decoding_ms) const {
  using enum Stage;
  Stages& wait = row.wait;
  wait[kEncoding] = row.encode_ms;
  wait[kPrompt] = row.prefill_ms;
  wait[kGeneration] = std::max(row.decode_ms, decoding_ms);
  wait[kChoosing] = row.sampling_ms;
  const double own_ms = wait.total_ms();
  const double rest_ms = std::max(0.0, row.total_ms - own_ms);
  const Sum at_end = before(pid, row.end_ms);
  // What other threads did meanwhile held it up only as far as it has time left over.
  const double others_ms =
      at_end.all_ms - before(pid, row.begin_ms).all_ms - own_ms + row.encode_ms;
  constexpr double kRoundingMs = 1e-3;
  wait[kBlocked] = others_ms > kRoundingMs ? std::min(others_ms, rest_ms) : 0;
  wait[kOutside] = rest_ms - wait[kBlocked];
  if (!row.first_token_ms) return;
  const double prompts_ms =
      at_end.prefill_ms - before(pid, row.begin_ms + *row.first_token_ms).prefill_ms;
  row.blocked_by_prompts_ms = std::min(prompts_ms, wait[kBlocked]);
}

}  // namespace lmprof::analysis
