// Findings: a Raspberry Pi's firmware lowers the clock, because of heat or a weak power supply.
#include <cstdlib>

#include "analysis/findings/checks.h"
#include "facts/facts.h"

namespace lmprof::analysis::findings {
namespace {

// What the firmware did while the engine worked.
struct Slowdown {
  double work_ms = 0;
  double flagged_ms = 0;
  double cost_ms = 0;
  double lowest_mhz = kNever;  // it stays so if the clock is unknown
  double top_mhz = 0;
};

enum class FirmwareCause { kHeat, kLowVoltage };

const Series* first_series(const Evidence& run, const trace::Quantity& quantity) {
  const std::vector<const SensorSeries*>& all = run.sensors.all_of(quantity);
  return all.empty() ? nullptr : &all.front()->series;
}

double top_megahertz(const Evidence& run) {
  constexpr std::string_view kLead = "up to ";
  const std::string clusters = run.text(facts::kClusters);
  const std::size_t place = clusters.find(kLead);
  return std::max(
      run.whole.top_cpu_mhz,
      place == std::string::npos ? 0 : std::strtod(&clusters[place + kLead.size()], nullptr));
}

Slowdown slowdown_by(FirmwareCause cause, const Evidence& run) {
  const Series* low_voltage = first_series(run, trace::quantities::kUnderVoltage);
  const Series* throttled = first_series(run, trace::quantities::kFirmwareThrottling);
  const Series* clock = first_series(run, trace::quantities::kCpuFrequency);
  Slowdown found;
  if (low_voltage == nullptr) return found;
  if (clock != nullptr) found.top_mhz = top_megahertz(run);
  std::vector<Interval> work;
  for (const Phase* phase : run.own_phases()) {
    if (phase->is_evaluation()) work.push_back(phase->time);
  }
  if (run.phases.empty()) {
    Interval measured = low_voltage->extent();
    if (run.is_a_part)
      measured = {std::max(measured.begin, run.wall_time.time.begin),
                  std::min(measured.end, run.wall_time.time.end)};
    if (measured.length() > 0) work = {measured};
  }
  for (const Interval& time : merged(std::move(work))) {
    found.work_ms += time.length() / kNsPerMs;
    // Under-voltage sets the flag for throttling too, so heat has only the rest of that time.
    double flagged_ns = low_voltage->integral(time);
    if (cause == FirmwareCause::kHeat)
      flagged_ns = throttled != nullptr ? throttled->integral(time) - flagged_ns : 0;
    if (flagged_ns < 1) continue;
    found.flagged_ms += flagged_ns / kNsPerMs;
    double lost_ns = flagged_ns;
    if (clock != nullptr && found.top_mhz > 0) {
      lost_ns = std::clamp(time.length() - clock->integral(time) / found.top_mhz, 0.0, flagged_ns);
      found.lowest_mhz = std::min(found.lowest_mhz, clock->bounds(time).low);
    }
    found.cost_ms += lost_ns / kNsPerMs;
  }
  return found;
}

// The cost is an upper bound, since work that waits for memory slows less than the clock does.
Finding describe_slowdown(const Slowdown& found, const char* title, const char* what) {
  const double percent = 100 * ratio(found.flagged_ms, found.work_ms);
  Finding finding{.title = title,
                  .message = fmt::format("{} for {:.0f} ms, or {:.0f}% of the engine's work.", what,
                                         found.flagged_ms, percent),
                  .cost_ms = found.cost_ms,
                  .bound = kAtMost,
                  .evidence = {{"flagged_ms", found.flagged_ms}}};
  if (found.lowest_mhz >= found.top_mhz) return finding;
  finding.message +=
      fmt::format(" The clock fell from {:.0f} to {:.0f} MHz.", found.top_mhz, found.lowest_mhz);
  finding.evidence.emplace_back("top_mhz", found.top_mhz);
  finding.evidence.emplace_back("lowest_mhz", found.lowest_mhz);
  return finding;
}

}  // namespace

Result firmware_throttling(const Evidence& run) {
  const Slowdown found = slowdown_by(FirmwareCause::kHeat, run);
  if (!run.is_significant(found.cost_ms)) return std::nullopt;
  Finding finding =
      describe_slowdown(found, "Firmware throttling", "Heat made the firmware limit the clock");
  finding.advice = "Fit a fan or a heat sink.";
  finding.remedy = {kLessPower, run.fewer_threads()};
  return finding;
}

// It is reported whatever it cost, since a board that lacks power may also crash or corrupt data.
Result under_voltage(const Evidence& run) {
  const Slowdown found = slowdown_by(FirmwareCause::kLowVoltage, run);
  if (found.flagged_ms < 1) return std::nullopt;
  Finding finding = describe_slowdown(found, "Under-voltage", "The supply's voltage was too low");
  finding.advice =
      "Use a stronger power supply (5 A for a Pi 5, 3 A for a Pi 4) with a short cable, and give "
      "USB devices a powered hub.";
  return finding;
}

}  // namespace lmprof::analysis::findings
