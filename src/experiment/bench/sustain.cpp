// Detects a slowdown under sustained load by comparing decode speed across windows of time, after
// correcting for context depth.
#include "experiment/bench/sustain.h"

#include <cmath>
#include <span>

#include "stats/averages.h"

namespace lmprof::bench {
namespace {

using Part = std::span<const Pace>;

template <class Field>
std::optional<double> mean_of(Part paces, Field Pace::*field) {
  std::vector<double> values;
  for (const Pace& pace : paces) {
    if (const std::optional<double> value = pace.*field) values.push_back(*value);
  }
  return values.empty() ? std::nullopt : std::optional(stats::mean(values));
}

std::vector<Part> split_by_time(Part paces) {
  constexpr std::size_t kMaxWindows = 12;
  const std::size_t count = std::min(kMaxWindows, paces.size() / 2);
  const double begin = paces.front().time_s;
  const double length = (paces.back().time_s - begin) / static_cast<double>(count);
  std::vector<Part> parts;
  for (std::size_t window = 1; window <= count; ++window) {
    const auto end = std::partition_point(paces.begin(), paces.end(), [&](const Pace& pace) {
      return window == count || pace.time_s < begin + length * static_cast<double>(window);
    });
    if (end != paces.begin()) parts.emplace_back(paces.begin(), end);
    paces = {end, paces.end()};
  }
  return parts;
}

// The fraction by which one more token of context lengthens a token's latency. It is fitted within
// windows, where the device's state is nearly steady.
double growth_per_position(const std::vector<Part>& parts) {
  double products = 0;
  double squares = 0;
  for (const Part part : parts) {
    const double depth = mean_of(part, &Pace::depth).value_or(0);
    const double ms = mean_of(part, &Pace::ms).value_or(1);
    for (const Pace& pace : part) {
      products += (pace.depth - depth) * (pace.ms / ms - 1);
      squares += (pace.depth - depth) * (pace.depth - depth);
    }
  }
  return squares > 0 ? std::max(0.0, products / squares) : 0;
}

}  // namespace

Sustain sustain_of(const std::vector<Pace>& paces) {
  constexpr std::size_t kFewestWindows = 4;
  constexpr double kLeastSinking = 0.05;
  if (paces.size() < 2 * kFewestWindows) return {};
  const std::vector<Part> parts = split_by_time(paces);
  if (parts.size() < kFewestWindows) return {};
  const double growth = growth_per_position(parts);
  const double usual_depth = mean_of(paces, &Pace::depth).value_or(0);

  Sustain sustain;
  std::vector<double> steps;
  for (const Part part : parts) {
    const double deeper = mean_of(part, &Pace::depth).value_or(0) - usual_depth;
    const double per_second =
        1000 / mean_of(part, &Pace::ms).value_or(1) * std::exp(growth * deeper);
    if (!sustain.windows.empty())
      steps.push_back(std::abs(per_second / sustain.windows.back().per_second - 1));
    sustain.windows.push_back({part.front().time_s, part.back().time_s, per_second,
                               mean_of(part, &Pace::temperature_c), mean_of(part, &Pace::cpu_mhz)});
  }
  const auto& windows = sustain.windows;
  const double at_first = std::max(windows[0].per_second, windows[1].per_second);
  sustain.start_per_second = at_first;
  sustain.change_percent =
      100 * ((windows.end()[-1].per_second + windows.end()[-2].per_second) / 2 / at_first - 1);
  // Speed counts as dropped only if it stays lower than the scatter between windows explains.
  const double low = at_first * (1 - std::max(kLeastSinking, 3 * stats::median(steps)));
  std::size_t first_low = windows.size();
  while (windows[first_low - 1].per_second < low) --first_low;
  if (first_low + 2 <= windows.size()) sustain.first_slow_window = first_low;
  return sustain;
}

}  // namespace lmprof::bench
