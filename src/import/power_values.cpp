// Checks a power log's samples for overloads, mixed signs and several devices' interleaved rows.
#include "import/power_values.h"

#include <algorithm>
#include <cmath>

#include "import/errors.h"
#include "stats/quantiles.h"

namespace lmprof::import {
namespace {

double median_or_zero(std::vector<double> values) {
  return values.empty() ? 0 : stats::median(std::move(values));
}

// If rows come in groups of one size with nearly the same time, gives that size. Otherwise gives 1.
std::size_t rows_at_once(const Samples& samples) {
  const double mean_step = std::abs(samples.back().first - samples.front().first) /
                           static_cast<double>(samples.size() - 1);
  std::vector<double> sizes = {1};
  for (std::size_t index = 1; index < samples.size(); ++index) {
    if (std::abs(samples[index].first - samples[index - 1].first) > mean_step / 2)
      sizes.push_back(0);
    ++sizes.back();
  }
  const double usual = median_or_zero(sizes);
  // The first and the last group may be incomplete.
  const bool is_regular =
      sizes.size() > 2 && (std::ranges::count(sizes, usual) + 2) * 10 >= std::ssize(sizes) * 9;
  return is_regular ? static_cast<std::size_t>(usual) : 1;
}

double mean_change_over(std::size_t rows, const Samples& samples) {
  double sum = 0;
  for (std::size_t index = rows; index < samples.size(); ++index)
    sum += std::abs(samples[index].second - samples[index - rows].second);
  return sum / static_cast<double>(samples.size() - rows);
}

}  // namespace

void refuse_mixed_signals(const Samples& samples, bool may_list_devices) {
  const std::size_t rows = samples.size() > 1 ? rows_at_once(samples) : 1;
  // A single meter that logs only whole seconds also has groups of rows. But its rows resemble
  // their neighbours, where a device's rows resemble those at the same place in the next group.
  if (rows == 1 ||
      (!may_list_devices && mean_change_over(1, samples) <= 2 * mean_change_over(rows, samples)))
    return;
  // If the values alternate between charging and draining, make_positive has the better message.
  Samples copy = samples;
  make_positive(copy);
  refuse(
      "it has {} rows for each time, as for so many devices, and no column tells them apart. Log "
      "one that does, such as nvidia-smi's index, and choose with --power-column.",
      rows);
}

void drop_overloads(Samples& samples) {
  constexpr double kMaxOfADeviceW = 1e3;
  constexpr double kMaxOfARackW = 1e5;
  std::vector<double> sizes;
  for (const auto& [seconds, watts] : samples) {
    if (std::abs(watts) <= kMaxOfARackW) sizes.push_back(std::abs(watts));
  }
  const double most = std::clamp(100 * median_or_zero(sizes), kMaxOfADeviceW, kMaxOfARackW);
  const std::size_t dropped = std::erase_if(
      samples, [&](const auto& sample) { return !(std::abs(sample.second) <= most); });
  if (dropped > samples.size() || samples.size() < 2)
    refuse(
        "most of its samples are more than any device draws. Check their unit and the meter's "
        "range.");
}

void make_positive(Samples& samples) {
  struct Side {
    std::size_t count = 0;
    double sum = 0;
  };
  Side bulk;
  Side rest;
  for (const auto& [seconds, watts] : samples) {
    Side& side = watts > 0 ? bulk : rest;
    side.count += watts != 0 ? 1 : 0;
    side.sum += std::abs(watts);
  }
  if (bulk.count + rest.count == 0)
    refuse("its power is 0 throughout. Check the meter's wiring, or give --power-column.");
  const bool is_negated = rest.sum > bulk.sum;
  if (is_negated) std::swap(bulk, rest);
  // The other sign is tolerated in one sample of twenty, or as noise around zero.
  const bool is_noise = rest.sum * 100 <= bulk.sum && rest.count <= bulk.count;
  if (rest.count * 20 > bulk.count && !is_noise)
    refuse(
        "its power has both signs, as when a battery is charged for part of the time. Keep only "
        "the rows in which the device ran unplugged.");
  for (auto& sample : samples) sample.second *= is_negated ? -1 : 1;
  std::erase_if(samples, [](const auto& sample) { return sample.second < 0; });
}

double usual_step(const Samples& samples) {
  std::vector<double> steps;
  for (std::size_t index = 1; index < samples.size(); ++index) {
    const double step = std::abs(samples[index].first - samples[index - 1].first);
    if (step > 0) steps.push_back(step);
  }
  return median_or_zero(std::move(steps));
}

}  // namespace lmprof::import
