// Chooses the rails that together measure the device's power, and integrates their samples.
#include "analysis/sensors/energy.h"

#include <algorithm>
#include <stdexcept>

#include "analysis/totals/recording_facts.h"
#include "facts/facts.h"
#include "stats/quantiles.h"

namespace lmprof::analysis {
namespace {

using namespace trace::quantities;

constexpr double kNsPerSecond = 1e9;

using Rails = std::vector<const SensorSeries*>;

Rails rails_of(const SensorTotals& sensors) {
  Rails rails = sensors.all_of(kPower);
  for (const SensorSeries* rail : sensors.all_of(kEnergy)) rails.push_back(rail);
  return rails;
}

bool has_samples(const SensorSeries* rail) { return rail->series.extent().length() > 0; }

// False for a rail whose power is always 0, or whose energy counter never moves.
bool is_alive(const SensorSeries* rail) {
  const Series::Bounds bounds = rail->series.bounds(rail->series.extent());
  return has_samples(rail) && bounds.high > (rail->quantity == kEnergy.name ? bounds.low : 0);
}

// The rails of one rank are added up, so each of them must work. This names one that doesn't.
// A power of 0 W is fine, since that part may be switched off. So is an energy counter that stands
// still, if a wildcard ranks it. One that is ranked by name must move: a RAPL zone that stands
// still is one that the processor doesn't measure.
std::optional<std::string> silent_rail_of(std::int64_t rank, const Rails& rails,
                                          const Properties& properties) {
  constexpr std::string_view kPrefix = "rail.";
  for (const auto& [key, value] : properties) {
    const auto* own_rank = std::get_if<std::int64_t>(&value);
    if (!key.starts_with(kPrefix) || key.ends_with('*') || own_rank == nullptr || *own_rank != rank)
      continue;
    std::string name = key.substr(kPrefix.size());
    if (std::none_of(rails.begin(), rails.end(), [&](const SensorSeries* rail) {
          return rail->subject == name && (rail->quantity == kPower.name || is_alive(rail));
        }))
      return name;
  }
  const auto silent = std::find_if_not(rails.begin(), rails.end(), has_samples);
  if (silent != rails.end()) return (*silent)->subject;
  if (rails.empty() || std::any_of(rails.begin(), rails.end(), is_alive)) return std::nullopt;
  return rails.front()->subject;
}

std::string explain_silence(const std::string& rail) {
  return rail +
         " gave no readings, or only zeros. Choose another rail with --rail, or use an external "
         "meter";
}

// A key that ends in "*" ranks all rails whose names start so.
std::optional<std::int64_t> rank_of(const std::string& rail, const Properties& properties) {
  const std::string own_key = "rail." + rail;
  for (const auto& [key, value] : properties) {
    const auto* rank = std::get_if<std::int64_t>(&value);
    if (rank != nullptr && (key == own_key || (key.ends_with('*') &&
                                               own_key.starts_with(key.substr(0, key.size() - 1)))))
      return *rank;
  }
  return std::nullopt;
}

std::optional<double> command_start_ns(const RecordingFacts& recording) {
  const auto ns = number_of(recording.properties, facts::kCommandStart);
  return ns ? std::optional(static_cast<double>(*ns)) : std::nullopt;
}

}  // namespace

PowerCurve::PowerCurve(const SensorTotals& sensors, const RecordingFacts& recording,
                       const PowerChoice& choice) {
  if (choice.read_meter) {
    const MeterLog log = choice.read_meter(recording);
    Series series;
    for (const auto& [ns, watts] : log.watts) series.add(ns, watts);
    add_rail(log.name, series, false);
    return;
  }
  if (!choice.rail) {
    choose_by_rank(sensors, recording.properties);
    return;
  }
  std::string names;
  for (const SensorSeries* rail : rails_of(sensors)) {
    if (rail->subject == *choice.rail) {
      if (is_alive(rail)) add_rail(rail->subject, rail->series, rail->quantity == kEnergy.name);
      if (!is_alive(rail)) why_none_ = explain_silence(rail->subject);
      return;
    }
    names += (names.empty() ? "" : ", ") + rail->subject;
  }
  // The names come from the file and go to a terminal, so they must be printable.
  std::ranges::replace_if(
      names, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, '?');
  throw std::runtime_error("--rail " + *choice.rail + ": the trace has no such rail. It has " +
                           (names.empty() ? "none" : names) + ".");
}

void PowerCurve::choose_by_rank(const SensorTotals& sensors, const Properties& properties) {
  std::vector<std::string> plugged_in;
  for (const SensorSeries* battery : sensors.all_of(kPluggedIn)) {
    if (battery->series.bounds(battery->series.extent()).high > 0)
      plugged_in.push_back(battery->subject);
  }
  std::map<std::int64_t, Rails> by_rank;
  for (const SensorSeries* rail : rails_of(sensors)) {
    const std::optional<std::int64_t> rank = rank_of(rail->subject, properties);
    // While one of a laptop's batteries is plugged in, so is the other.
    const bool is_charging = !plugged_in.empty() && rank == rank_of(plugged_in.front(), properties);
    if (rank && !is_charging) by_rank[*rank].push_back(rail);
  }
  std::optional<std::string> first_silent;
  for (const auto& [rank, rails] : by_rank) {
    const std::optional<std::string> silent = silent_rail_of(rank, rails, properties);
    if (!first_silent) first_silent = silent;
    if (silent) continue;
    for (const SensorSeries* rail : rails)
      add_rail(rail->subject, rail->series, rail->quantity == kEnergy.name);
    return;
  }
  if (!plugged_in.empty()) {
    why_none_ =
        "the battery was plugged in, so its current was not what the device used. Unplug the "
        "charger, or use an external meter";
  } else if (first_silent) {
    why_none_ = explain_silence(*first_silent);
  } else if (!rails_of(sensors).empty()) {
    why_none_ =
        "it is not known which rails make up the whole. Choose one with --rail; --by sensor lists "
        "them";
  }
}

void PowerCurve::add_rail(std::string name, const Series& series, bool counts_joules) {
  Rail rail{std::move(name), counts_joules ? series.slopes() : series, std::nullopt,
            series.usual_step_ns()};
  if (counts_joules) rail.joules = series;
  // An energy counter keeps counting between samples. A rail that gives power is unmeasured in
  // any gap that is many times its usual step.
  if (!counts_joules)
    rail.unmeasured = series.gaps_longer_than(std::max(10 * rail.step_ns, 2 * kNsPerSecond));
  const Interval extent = series.extent();
  rail.unmeasured.insert(rail.unmeasured.begin(), {-kNever, extent.begin - 1.5 * rail.step_ns});
  rail.unmeasured.push_back({extent.end + 1.5 * rail.step_ns, kNever});
  rails_.push_back(std::move(rail));
}

std::optional<double> PowerCurve::joules(Interval interval) const {
  if (rails_.empty()) return std::nullopt;
  double sum = 0;
  for (const Rail& rail : rails_) {
    const auto gap =
        std::partition_point(rail.unmeasured.begin(), rail.unmeasured.end(),
                             [&](const Interval& each) { return each.end <= interval.begin; });
    if (gap != rail.unmeasured.end() && gap->begin < interval.end) return std::nullopt;
    if (!rail.joules) {
      sum += rail.watts.integral(interval) / kNsPerSecond;
      continue;
    }
    // Within a step of either end, the counter is taken to go on as it did there.
    const Interval extent = rail.joules->extent();
    const auto count_at = [&](double ns) {
      return rail.joules->at(ns) +
             (ns - std::clamp(ns, extent.begin, extent.end)) * rail.watts.at(ns);
    };
    sum += count_at(interval.end) - count_at(interval.begin);
  }
  return sum;
}

// This takes the median, so that the spike from starting lmprof has no effect.
std::optional<double> PowerCurve::idle_watts(Interval when) const {
  double sum = 0;
  for (const Rail& rail : rails_) {
    std::vector<double> values = rail.watts.values_in(when);
    if (values.size() < 3) return std::nullopt;
    sum += stats::median(std::move(values)) * (rail.joules ? kNsPerSecond : 1);
  }
  return sum;
}

std::optional<Energy> PowerCurve::describe(const RecordingFacts& recording) const {
  if (rails_.empty()) return std::nullopt;
  Energy energy;
  for (const Rail& rail : rails_) {
    energy.rails.push_back(rail.name);
    energy.step_ms = std::max(energy.step_ms, rail.step_ns / kNsPerMs);
  }
  const double start_ns = command_start_ns(recording).value_or(0);
  constexpr double kLongestIdleNs = 60 * kNsPerSecond;
  energy.idle_w = idle_watts({start_ns - kLongestIdleNs, start_ns});
  if (recording.duration_ms)
    energy.total_j = joules({start_of_run_ns(recording), *recording.duration_ms * kNsPerMs});
  return energy;
}

}  // namespace lmprof::analysis
