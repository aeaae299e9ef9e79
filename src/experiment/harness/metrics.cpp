// Reads each metric from a trace's summary, and formats a change with its interval.
#include "experiment/harness/metrics.h"

#include <fmt/format.h>

#include "analysis/analyzer.h"
#include "analysis/totals/thinning.h"
#include "facts/facts.h"

namespace lmprof::harness {
namespace {

using namespace analysis;
using Figure = std::optional<double>;

constexpr char kNoEngine[] = "`lmprof doctor -- COMMAND` says whether lmprof sees its engine";

Figure positive(double value) { return value > 0 ? Figure(value) : std::nullopt; }

Figure ms_per_token(const Totals& totals, const char* name) {
  const PhaseTotal* phase = totals.phase(name);
  if (phase == nullptr || phase->tokens == 0) return std::nullopt;
  return positive(phase->total_ms / static_cast<double>(phase->tokens));
}

Figure decode_ms(const Summary& summary) {
  const Totals& totals = summary.totals;
  return totals.generated_per_second ? 1000 / *totals.generated_per_second
                                     : ms_per_token(totals, kDecode);
}

Figure prefill_ms(const Summary& summary) { return ms_per_token(summary.totals, kPrefill); }

Figure first_token_ms(const Summary& summary) {
  const auto& first = summary.totals.first_token;
  return first ? positive(first->p50_ms) : std::nullopt;
}

Figure joules_per_token(const Summary& summary) {
  const PhaseTotal* decode = summary.totals.phase(kDecode);
  const PhaseTotal* sampling = summary.totals.phase(kSampling);
  const double tokens = tokens_of(summary.totals, kDecode);
  if (decode == nullptr || !decode->energy_j || tokens == 0) return std::nullopt;
  return positive((*decode->energy_j + (sampling != nullptr ? sampling->energy_j.value_or(0) : 0)) /
                  tokens);
}

Figure peak_mebibytes(const Summary& summary) {
  return positive(summary.memory.peak_bytes.value_or(0) / (1 << 20));
}

Figure load_ms(const Summary& summary) {
  const PhaseTotal* load = summary.totals.phase(kLoad);
  return load != nullptr ? positive(load->total_ms) : std::nullopt;
}

}  // namespace

std::span<const Metric> metrics() {
  using std::string_literals::operator""s;
  static const std::vector<Metric> kMetrics = {
      {"decode", "Generation", "ms/token", true, decode_ms,
       "it generated fewer than two tokens, or "s + "was not seen to: " + kNoEngine},
      {"prefill", "Prefill", "ms/token", true, prefill_ms, "it shows no prefill: "s + kNoEngine},
      {"first-token", "First token", "ms", true, first_token_ms,
       "it shows no token that was sampled after a prompt: "s + kNoEngine},
      {"energy", "Energy", "J/token", false, joules_per_token,
       "no power was measured while it generated: `lmprof doctor` says why"},
      {"memory", "Peak memory", "MiB", false, peak_mebibytes, "its memory was not measured"},
      {"load", "Load", "ms", true, load_ms, "it shows no loading: "s + kNoEngine}};
  return kMetrics;
}

const Metric* find_metric(std::string_view name) {
  for (const Metric& metric : metrics()) {
    if (metric.name == name) return &metric;
  }
  return nullptr;
}

const Segment* main_segment(const Summary& summary) {
  const Segment* main = nullptr;
  for (const Segment& segment : summary.segments) {
    if (segment.number > 0 &&
        (main == nullptr || number_of(segment.properties, facts::kModelBytes) >
                                number_of(main->properties, facts::kModelBytes)))
      main = &segment;
  }
  return main;
}

double tokens_of(const Totals& totals, const std::string& phase) {
  const PhaseTotal* counted = totals.phase(phase == kDetokenize ? kSampling : phase);
  return counted != nullptr ? static_cast<double>(counted->tokens) : 0;
}

Summary summary_of(const std::filesystem::path& trace) {
  trace::Reader reader(trace);
  Summary summary = summarize(reader);
  if (summary.is_thinned) leave_out_ops(summary);
  return summary;
}

std::string percent_text(const stats::Shift& percent) {
  std::string value = fmt::format("{:+.1f}%", percent.value);
  if (!percent.bounds) return value;
  return fmt::format("{} [{:+.1f}, {:+.1f}]", value, percent.bounds->low, percent.bounds->high);
}

void add_shift(report::Json& object, const std::string& key, const stats::Shift& shift) {
  object[key] = shift.value;
  object["low"] = shift.bounds ? report::Json(shift.bounds->low) : report::Json();
  object["high"] = shift.bounds ? report::Json(shift.bounds->high) : report::Json();
}

}  // namespace lmprof::harness
