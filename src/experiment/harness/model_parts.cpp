// Splits a token's time into the parts of the model and what lies around them.
#include "experiment/harness/model_parts.h"

#include "experiment/harness/metrics.h"

namespace lmprof::harness {
namespace {

void add_rest_of_token(const analysis::Summary& summary, double decode_ms, PartTimes& times) {
  double between = find_metric(analysis::kDecode)->read(summary).value_or(0) - decode_ms;
  for (const char* name : {analysis::kSampling, analysis::kDetokenize}) {
    const analysis::PhaseTotal* phase = summary.totals.phase(name);
    const double tokens = tokens_of(summary.totals, name);
    if (phase == nullptr || tokens == 0) continue;
    times[name] = phase->total_ms / tokens;
    between -= times[name];
  }
  times[kBetweenPhases] = std::max(0.0, between);
}

}  // namespace

PartTimes part_times_of(const analysis::Summary& summary, const std::string& phase) {
  const analysis::PhaseTotal* total = summary.totals.phase(phase);
  const double tokens = tokens_of(summary.totals, phase);
  if (tokens == 0 || total->split.kernels_ms == 0 || summary.recording.lost_events > 0) return {};
  PartTimes times;
  double ops_ms = 0;
  for (const analysis::PartTotal& part : summary.totals.parts) {
    if (part.phase != phase) continue;
    times[name_of(part.part)] += part.total_ms;
    ops_ms += part.total_ms;
  }
  if (ops_ms == 0) return {};
  // Ops that ran side by side share the time that passed.
  const analysis::TimeSplit& split = total->split;
  for (auto& [part, ms] : times) ms *= split.kernels_ms / ops_ms / tokens;
  times[kOutsideOps] =
      std::max(0.0, total->total_ms - split.kernels_ms - split.unobserved_ms) / tokens;
  if (split.unobserved_ms > 0) times[kUnobserved] = split.unobserved_ms / tokens;
  if (phase == analysis::kDecode) add_rest_of_token(summary, total->total_ms / tokens, times);
  return times;
}

bool is_unassigned(const std::string& row) {
  return row == name_of(engines::Part::kOther) || row == kUnobserved;
}

bool is_after_model(const std::string& row) {
  return row == kBetweenPhases || row == analysis::kSampling || row == analysis::kDetokenize;
}

bool is_named_part(const std::string& row) {
  return !is_unassigned(row) && !is_after_model(row) && row != kOutsideOps;
}

}  // namespace lmprof::harness
