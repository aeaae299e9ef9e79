// What charts show of a summary, in sizes that don't grow with the length of the run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/summary.h"

namespace lmprof::analysis {

// What one set of charts covers. Segments differ in model or settings, so they never share one.
struct Scope {
  std::optional<int> segment;  // none for the whole of a run that has no more than one
  const Totals* totals = nullptr;

  bool covers(int number) const { return segment.value_or(number) == number; }
};
std::vector<Scope> scopes_of(const Summary& summary);

// Only the first scopes get charts, and those share each chart's allowance.
inline constexpr std::size_t kMostChartedScopes = 32;

// Not the first of an answer, whose latency is its prompt's.
std::vector<const TokenRow*> decoded_tokens(const Summary& summary, const Scope& scope);

// Tokens that ended at about the same time.
struct TrendPoint {
  double end_ms = 0;  // of the slowest, so that a spike stays where it was
  std::int64_t slowest_token = 0;
  std::size_t tokens = 0;
  bool follows_gap = false;  // in which no token was being decoded
  double min_ms = 0;
  double median_ms = 0;
  double max_ms = 0;
  // Means by time, where all of the tokens have them.
  std::optional<double> cpu_mhz;
  std::optional<double> gpu_mhz;
  std::optional<double> temperature_c;
  std::optional<double> watts;
};
// A point for each token, or if there are more than `most`, for each of that many steps of time.
std::vector<TrendPoint> latency_over_time(std::vector<const TokenRow*> tokens, std::size_t most);

struct DepthPoint {
  std::int32_t first_depth = 0;
  std::int32_t last_depth = 0;
  std::size_t tokens = 0;
  double p25_ms = 0;
  double median_ms = 0;
  double p75_ms = 0;
};
// Empty if the depths are too close together to show a slope.
std::vector<DepthPoint> latency_by_depth(std::vector<const TokenRow*> tokens);

// The kernels of one phase, by layer.
struct HeatMap {
  struct Row {
    std::string name;
    double total_ms = 0;
    std::vector<std::optional<double>> ms;  // for each layer
    std::optional<double> outside_ms;       // in no layer, as the output head is
  };
  std::optional<std::string> phase;
  bool is_per_token = false;
  std::vector<std::int32_t> layers;
  std::vector<Row> ops;  // longest first; a last row may stand for the rest
  std::vector<Row> kernels;
};
// For each phase with several layers, decode first.
std::vector<HeatMap> heat_maps(const Totals& totals);

}  // namespace lmprof::analysis
