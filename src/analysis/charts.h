// The data behind the HTML report's charts, condensed so that it does not grow with the run's
// length.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/summary.h"

namespace lmprof::analysis {

// What one set of charts covers. Segments (a model with one context) differ in model or settings,
// so each gets its own set.
struct Scope {
  std::optional<int> segment;  // empty if the run has at most one segment
  const Totals* totals = nullptr;

  bool covers(int number) const { return segment.value_or(number) == number; }
};
std::vector<Scope> scopes_of(const Summary& summary);

// Only this many scopes get charts. They share the page's limits on points and rows.
inline constexpr std::size_t kMaxChartedScopes = 32;

// The scope's tokens without the first of each answer, whose latency is mostly prefill.
std::vector<const TokenRow*> decoded_tokens(const Summary& summary, const Scope& scope);

// Tokens that ended at about the same time.
struct TrendPoint {
  double end_ms = 0;  // of the slowest token, so that a spike is drawn at its true time
  std::int64_t slowest_token = 0;
  std::size_t tokens = 0;
  bool follows_gap = false;  // no token was being decoded just before these
  double min_ms = 0;
  double median_ms = 0;
  double max_ms = 0;
  // Means weighted by latency. Empty unless every token has a reading.
  std::optional<double> cpu_mhz;
  std::optional<double> gpu_mhz;
  std::optional<double> temperature_c;
  std::optional<double> watts;
};
// One point for each token. With more than `most` tokens, one for each of `most` slices of time.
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
    std::optional<double> outside_ms;       // the time in no layer, such as the output head's
  };
  std::optional<std::string> phase;
  bool is_per_token = false;
  std::vector<std::int32_t> layers;
  std::vector<Row> ops;  // longest first; a last row may stand for the rest
  std::vector<Row> kernels;
};
// One map for each phase whose kernels span several layers, decode first.
std::vector<HeatMap> heat_maps(const Totals& totals);

}  // namespace lmprof::analysis
