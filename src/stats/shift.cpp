// Estimates the difference between two sets of runs, with a Kalman filter for the machine's drift.
#include "stats/shift.h"

#include <boost/math/distributions/students_t.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "stats/averages.h"

namespace lmprof::stats {
namespace {

// The drift rates that are tried: the variance of the machine's random-walk step, divided by that
// of the noise.
constexpr std::array kPaces = {0.0, 0.03, 0.3, 3.0, 30.0};

// The nominal chance that an interval misses. Each rate is below 5%, since real drift is no pure
// random walk. Sides that ran one after the other suffer most: a step or a trend looks like a
// shift. tests/unit/shift_test.cpp holds the simulations that these rates must pass.
double miss_rate(const std::vector<Observation>& runs, Looks looks) {
  if (looks == Looks::kRepeatedly) return 0.003;
  return are_interleaved(runs) ? 0.025 : 0.004;
}

struct Fit {
  double shift = 0;
  double error = 0;
  double weight = 0;  // fit_at returns the logarithm, which as_measured normalises
};

// Generalised least squares: a Kalman filter takes the level out of both the values and the sides.
Fit fit_at(const std::vector<Observation>& runs, double pace) {
  double level = runs.front().value;
  double side_level = runs.front().is_new ? 1 : 0;
  double doubt = 1;
  double sides = 0;
  double products = 0;
  double values = 0;
  double log_variances = 0;
  for (auto run = runs.begin() + 1; run != runs.end(); ++run) {
    const double variance = doubt + pace + 1;
    const double value = run->value - level;
    const double side = (run->is_new ? 1 : 0) - side_level;
    sides += side * side / variance;
    products += side * value / variance;
    values += value * value / variance;
    log_variances += std::log(variance);
    doubt = (variance - 1) / variance;
    level += doubt * value;
    side_level += doubt * side;
  }
  const auto degrees_of_freedom = static_cast<double>(runs.size() - 2);
  const double squares = std::max(values - products * products / sides, 1e-30);
  return {products / sides, std::sqrt(squares / degrees_of_freedom / sides),
          -(log_variances + std::log(sides) + degrees_of_freedom * std::log(squares)) / 2};
}

double quantile_of(const std::vector<Fit>& fits, double degrees_of_freedom, double probability) {
  const boost::math::students_t student(degrees_of_freedom);
  const double reach = boost::math::quantile(student, probability);
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  for (const Fit& fit : fits) {
    low = std::min(low, fit.shift + reach * fit.error);
    high = std::max(high, fit.shift + reach * fit.error);
  }
  for (int step = 0; step < 16; ++step) {
    const double middle = (low + high) / 2;
    double below = 0;
    for (const Fit& fit : fits)
      below += fit.weight * boost::math::cdf(student, (middle - fit.shift) / fit.error);
    (below < probability ? low : high) = middle;
  }
  return (low + high) / 2;
}

// Winsorises outliers and returns their number, since one disturbed run would widen the interval.
std::size_t winsorize(std::vector<Observation>& runs) {
  constexpr std::size_t kFewestOnASide = 5;
  constexpr double kDeviations = 5;  // median absolute deviations, or 3.4 standard deviations
  std::array<std::vector<double>, 2> sides;
  for (const Observation& run : runs) sides[run.is_new ? 1 : 0].push_back(run.value);
  if (std::min(sides[0].size(), sides[1].size()) < kFewestOnASide) return 0;
  const std::array middles = {median(sides[0]), median(sides[1])};
  std::vector<double> deviations;
  deviations.reserve(runs.size());
  for (const Observation& run : runs)
    deviations.push_back(std::abs(run.value - middles[run.is_new ? 1 : 0]));
  const double reach = kDeviations * median(deviations);
  if (reach == 0) return 0;
  std::array<std::size_t, 2> far{};
  for (std::size_t place = 0; place < runs.size(); ++place)
    far[runs[place].is_new ? 1 : 0] += deviations[place] > reach ? 1 : 0;
  // Other work disturbs both sides alike, so outliers that are mostly on one side are real.
  if (std::max(far[0], far[1]) > 2 * std::min(far[0], far[1]) + 1) return 0;
  for (Observation& run : runs) {
    const double middle = middles[run.is_new ? 1 : 0];
    run.value = std::clamp(run.value, middle - reach, middle + reach);
  }
  return far[0] + far[1];
}

Shift as_measured(std::vector<Observation> runs, Looks looks) {
  if (runs.size() == 2) return {(runs[1].value - runs[0].value) * (runs[1].is_new ? 1 : -1)};
  Shift shift{.outliers = winsorize(runs)};
  std::vector<Fit> fits;
  double likeliest = -std::numeric_limits<double>::infinity();
  for (const double pace : kPaces)
    likeliest = std::max(likeliest, fits.emplace_back(fit_at(runs, pace)).weight);
  double total = 0;
  for (Fit& fit : fits) total += fit.weight = std::exp(fit.weight - likeliest);
  for (Fit& fit : fits) shift.value += (fit.weight /= total) * fit.shift;
  // Winsorised runs understate the scatter. This is Tukey and McLaughlin's correction.
  const auto degrees_of_freedom = static_cast<double>(runs.size() - 2 - shift.outliers);
  for (Fit& fit : fits) fit.error *= static_cast<double>(runs.size() - 2) / degrees_of_freedom;
  const double tail = miss_rate(runs, looks) / 2;
  shift.bounds = {quantile_of(fits, degrees_of_freedom, tail),
                  quantile_of(fits, degrees_of_freedom, 1 - tail)};
  return shift;
}

Shift as_measured_in_percent(std::vector<Observation> runs, Looks looks) {
  for (Observation& run : runs) run.value = std::log(run.value);
  Shift shift = as_measured(std::move(runs), looks);
  const auto percent = [](double logarithm) { return 100 * std::expm1(logarithm); };
  shift.value = percent(shift.value);
  if (shift.bounds) shift.bounds = {percent(shift.bounds->low), percent(shift.bounds->high)};
  return shift;
}

// A disturbance need not hit both sides alike: it slows many threads more than one.
Shift allowing_for_excess(const std::vector<Observation>& runs, Looks looks, auto measure) {
  Shift shift = measure(runs, looks);
  if (std::ranges::none_of(runs, [](const Observation& run) { return run.excess > 0; }))
    return shift;
  Shift::Bounds extremes{shift.value, shift.value};
  const auto cover = [](Shift::Bounds& bounds, double low, double high) {
    bounds = {std::min(bounds.low, low), std::max(bounds.high, high)};
  };
  for (const bool is_new : {false, true}) {
    std::vector<Observation> relieved = runs;
    for (Observation& run : relieved) run.value *= run.is_new == is_new ? 1 - run.excess : 1;
    const Shift other = measure(relieved, looks);
    cover(extremes, other.value, other.value);
    if (shift.bounds) cover(*shift.bounds, other.bounds->low, other.bounds->high);
  }
  shift.extremes = extremes;
  return shift;
}

}  // namespace

std::vector<Observation> calmest(std::vector<Observation> runs) {
  std::array<std::size_t, 2> calm{};
  for (const Observation& run : runs) calm[run.is_new ? 1 : 0] += run.excess > 0 ? 0 : 1;
  std::erase_if(runs, [&](const Observation& run) {
    return run.excess > 0 && calm[run.is_new ? 1 : 0] >= 2;
  });
  return runs;
}

bool are_interleaved(const std::vector<Observation>& runs) {
  std::size_t turns = 0;
  for (std::size_t place = 1; place < runs.size(); ++place)
    turns += runs[place].is_new != runs[place - 1].is_new ? 1 : 0;
  return turns > 1;
}

// 3, 4, 6, 8, 12, 16, 24 and so on.
bool is_time_to_look(std::size_t pairs) {
  return pairs >= 3 && std::has_single_bit(pairs % 3 == 0 ? pairs / 3 : pairs);
}

Shift shift_of(std::vector<Observation> runs, Looks looks) {
  return allowing_for_excess(calmest(std::move(runs)), looks, as_measured);
}

Shift percent_shift_of(std::vector<Observation> runs, Looks looks) {
  return allowing_for_excess(calmest(std::move(runs)), looks, as_measured_in_percent);
}

Verdict verdict_of(const Shift& percent, double tolerance_percent) {
  if (!percent.bounds) return Verdict::kInconclusive;
  if (std::max(-percent.bounds->low, percent.bounds->high) <= tolerance_percent)
    return Verdict::kSame;
  if (!percent.excludes_zero()) return Verdict::kInconclusive;
  return percent.value > 0 ? Verdict::kSlower : Verdict::kFaster;
}

std::string_view name_of(Verdict verdict) {
  constexpr std::array kNames = {"faster", "slower", "same", "inconclusive"};
  return kNames[static_cast<std::size_t>(verdict)];
}

}  // namespace lmprof::stats
