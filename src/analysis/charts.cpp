// Groups tokens by time or depth, and kernels by layer, for the HTML report's charts.
#include "analysis/charts.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <span>

#include "analysis/overview.h"
#include "analysis/totals/kernel_totals.h"
#include "stats/quantiles.h"

namespace lmprof::analysis {
namespace {

using Tokens = std::span<const TokenRow* const>;

std::vector<double> sorted_latencies(Tokens tokens) {
  std::vector<double> values;
  values.reserve(tokens.size());
  for (const TokenRow* token : tokens) values.push_back(token->latency_ms);
  std::sort(values.begin(), values.end());
  return values;
}

template <class Level>
std::optional<double> mean_by_time(Tokens tokens, Level level_of) {
  double area = 0;
  double ms = 0;
  for (const TokenRow* token : tokens) {
    if (token->latency_ms <= 0) continue;
    const std::optional<double> level = level_of(*token);
    if (!level) return std::nullopt;
    area += *level * token->latency_ms;
    ms += token->latency_ms;
  }
  return ms > 0 ? std::optional(area / ms) : std::nullopt;
}

TrendPoint trend_point(Tokens tokens) {
  const TokenRow& slowest = **std::max_element(
      tokens.begin(), tokens.end(),
      [](const auto* left, const auto* right) { return left->latency_ms < right->latency_ms; });
  const std::vector<double> latencies = sorted_latencies(tokens);
  const auto watts = [](const TokenRow& token) {
    return token.energy_j ? std::optional(*token.energy_j * 1000 / token.latency_ms) : std::nullopt;
  };
  return {.end_ms = slowest.end_ms,
          .slowest_token = slowest.token,
          .tokens = tokens.size(),
          .min_ms = latencies.front(),
          .median_ms = stats::quantile(latencies, 0.5),
          .max_ms = latencies.back(),
          .cpu_mhz = mean_by_time(tokens, std::mem_fn(&TokenRow::cpu_mhz)),
          .gpu_mhz = mean_by_time(tokens, std::mem_fn(&TokenRow::gpu_mhz)),
          .temperature_c = mean_by_time(tokens, std::mem_fn(&TokenRow::temperature_c)),
          .watts = mean_by_time(tokens, watts)};
}

// Splits tokens that are sorted by `key_of` into groups that span less than `step`, and calls `use`
// for each group.
template <class KeyOf, class Use>
void for_each_step(Tokens tokens, double step, KeyOf key_of, Use use) {
  while (!tokens.empty()) {
    std::size_t count = 1;
    while (count < tokens.size() && key_of(*tokens[count]) - key_of(*tokens[0]) < step) ++count;
    use(tokens.first(count));
    tokens = tokens.subspan(count);
  }
}

template <class NameOf>
std::vector<HeatMap::Row> heat_rows(const std::vector<const KernelTotal*>& kernels,
                                    const std::vector<std::int32_t>& layers, double scale,
                                    NameOf name_of) {
  constexpr std::size_t kMaxRows = 16;
  std::map<std::string, double> sums;
  for (const KernelTotal* kernel : kernels) sums[name_of(*kernel)] += kernel->total_ms * scale;
  std::vector<HeatMap::Row> rows;
  rows.reserve(sums.size());
  for (const auto& [name, ms] : sums) rows.push_back({name, ms});
  std::stable_sort(rows.begin(), rows.end(), [](const auto& left, const auto& right) {
    return left.total_ms > right.total_ms;
  });

  std::map<std::string, std::size_t> places;
  for (std::size_t place = 0; place < rows.size(); ++place) {
    places[rows[place].name] = std::min(place, kMaxRows - 1);
    if (place >= kMaxRows) rows[kMaxRows - 1].total_ms += rows[place].total_ms;
  }
  if (rows.size() > kMaxRows) {
    rows[kMaxRows - 1].name = std::to_string(rows.size() - kMaxRows + 1) + " others";
    rows.resize(kMaxRows);
  }
  for (HeatMap::Row& row : rows) row.ms.resize(layers.size());
  for (const KernelTotal* kernel : kernels) {
    HeatMap::Row& row = rows[places[name_of(*kernel)]];
    std::optional<double>& ms =
        kernel->layer ? row.ms[std::ranges::lower_bound(layers, *kernel->layer) - layers.begin()]
                      : row.outside_ms;
    ms = ms.value_or(0) + kernel->total_ms * scale;
  }
  return rows;
}

}  // namespace

std::vector<Scope> scopes_of(const Summary& summary) {
  if (!summary.has_several_segments()) return {{std::nullopt, &summary.totals}};
  std::vector<Scope> scopes;
  scopes.reserve(summary.segments.size());
  for (const Segment& segment : summary.segments) {
    scopes.push_back({segment.number, &segment.totals});
  }
  return scopes;
}

std::vector<const TokenRow*> decoded_tokens(const Summary& summary, const Scope& scope) {
  std::vector<const TokenRow*> tokens;
  for (const TokenRow& token : summary.tokens) {
    if (!token.is_first && scope.covers(token.segment)) tokens.push_back(&token);
  }
  return tokens;
}

std::vector<TrendPoint> latency_over_time(std::vector<const TokenRow*> tokens, std::size_t most) {
  if (tokens.size() < 2) return {};
  std::stable_sort(tokens.begin(), tokens.end(), [](const auto* left, const auto* right) {
    return left->end_ms < right->end_ms;
  });
  const double length_ms = tokens.back()->end_ms - tokens.front()->end_ms;
  const double step_ms = tokens.size() > most ? length_ms / static_cast<double>(most) : 0;
  std::vector<TrendPoint> points;
  double last_end_ms = kNever;
  for_each_step(tokens, step_ms, std::mem_fn(&TokenRow::end_ms), [&](Tokens some) {
    const TokenRow& first = *some.front();
    const double idle_ms = first.end_ms - first.latency_ms - last_end_ms;
    points.push_back(trend_point(some));
    points.back().follows_gap = idle_ms > std::max(length_ms / 200, first.latency_ms);
    last_end_ms = some.back()->end_ms;
  });
  return points;
}

std::vector<DepthPoint> latency_by_depth(std::vector<const TokenRow*> tokens) {
  constexpr double kMaxPoints = 64;
  constexpr double kFewestDepthsAPoint = 4;
  constexpr std::size_t kFewestPoints = 4;
  std::erase_if(tokens, [](const TokenRow* token) { return !token->depth; });
  if (tokens.empty()) return {};
  const auto depth_of = [](const TokenRow& token) { return static_cast<double>(*token.depth); };
  std::sort(tokens.begin(), tokens.end(),
            [](const auto* left, const auto* right) { return left->depth < right->depth; });
  const double range = depth_of(*tokens.back()) - depth_of(*tokens.front());
  std::vector<DepthPoint> points;
  for_each_step(
      tokens, std::max(kFewestDepthsAPoint, range / kMaxPoints), depth_of, [&](Tokens some) {
        const std::vector<double> latencies = sorted_latencies(some);
        points.push_back({*some.front()->depth, *some.back()->depth, some.size(),
                          stats::quantile(latencies, 0.25), stats::quantile(latencies, 0.5),
                          stats::quantile(latencies, 0.75)});
      });
  if (points.size() < kFewestPoints) points.clear();
  return points;
}

std::vector<HeatMap> heat_maps(const Totals& totals) {
  constexpr std::size_t kMaxLayers = 512;  // several times those of any model
  std::vector<HeatMap> maps;
  for (const std::optional<std::string>& phase : phases_with_ops()) {
    std::vector<const KernelTotal*> kernels;
    std::set<std::int32_t> layers;
    std::map<std::string, std::set<std::string>> backends;  // by op
    for (const KernelTotal& kernel : totals.kernels) {
      if (kernel.phase != phase || kernel.is_queueing) continue;
      kernels.push_back(&kernel);
      if (kernel.layer) layers.insert(*kernel.layer);
      backends[kernel.op.value_or(kernel.name)].insert(kernel.backend);
    }
    if (layers.size() < 2 || layers.size() > kMaxLayers) continue;
    const std::optional<double> per_token = share_of_phase(totals, phase, 1).ms_per_token;
    HeatMap map{phase, per_token.has_value(), {layers.begin(), layers.end()}};
    // Split by back end, as the list of ops is, so that both show the same figure for an op.
    map.ops = heat_rows(kernels, map.layers, per_token.value_or(1), [&](const KernelTotal& kernel) {
      const std::string op = kernel.op.value_or(kernel.name);
      return backends[op].size() > 1 ? op + " on " + kernel.backend : op;
    });
    map.kernels =
        heat_rows(kernels, map.layers, per_token.value_or(1),
                  [](const KernelTotal& kernel) { return kernel.node.value_or(kernel.name); });
    maps.push_back(std::move(map));
  }
  return maps;
}

}  // namespace lmprof::analysis
