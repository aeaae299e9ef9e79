// The figures by which runs are compared. Lower is better in each.
#pragma once

#include <filesystem>
#include <span>

#include "analysis/summary.h"
#include "report/json_values.h"
#include "stats/shift.h"

namespace lmprof::harness {

struct Metric {
  std::string name;
  std::string title;
  std::string unit;
  bool is_time;
  std::optional<double> (*read)(const analysis::Summary& summary);
  std::string why_missing;
};

// decode, prefill, first-token, energy, memory, load.
std::span<const Metric> metrics();
// Null if no metric has that name.
const Metric* find_metric(std::string_view name);

// The segment with the largest model: in speculative decoding, not the draft's. Null if none.
const analysis::Segment* main_segment(const analysis::Summary& summary);

// The tokens that a phase evaluated, or for sampling and detokenizing, the tokens generated.
double tokens_of(const analysis::Totals& totals, const std::string& phase);

analysis::Summary summary_of(const std::filesystem::path& trace);

// Such as "+10.2% [+8.0, +12.5]".
std::string percent_text(const stats::Shift& percent);
// Adds the shift's value as `key`, and its interval as "low" and "high", which may be null.
void add_shift(report::Json& object, const std::string& key, const stats::Shift& shift);

}  // namespace lmprof::harness
