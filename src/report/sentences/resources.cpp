// Words the report's lines on energy, memory, clocks, heat and the allocator from sensor totals.
#include "report/sentences/resources.h"

#include <cmath>

#include "analysis/sensors/sensor_totals.h"
#include "report/wording.h"

namespace lmprof::report {
namespace {

using namespace trace::quantities;
using analysis::SensorTotal;

std::string whole(double value) { return std::to_string(std::llround(value)); }

std::string size(const char* before, std::optional<double> bytes, const char* after = "") {
  return bytes ? before + cell_text(analysis::whole_number(*bytes), analysis::ColumnKind::kBytes) +
                     after
               : "";
}

std::string labelled(const std::string& label, const std::vector<std::string>& parts) {
  const std::string text = join(parts, ", ");
  return text.empty() ? "" : label + ": " + text;
}

std::string energy_line(const analysis::Summary& summary) {
  if (!summary.energy) return "";
  const analysis::Energy& energy = *summary.energy;
  std::vector<std::string> parts;
  for (const char* name : {analysis::kDecode, analysis::kPrefill}) {
    const analysis::PhaseTotal* phase = summary.totals.phase(name);
    if (phase == nullptr || !phase->energy_per_token_j || summary.has_several_segments()) continue;
    parts.push_back(figure(*phase->energy_per_token_j * 1000) + " mJ a token in " + name);
  }
  if (energy.total_j) parts.push_back(figure(*energy.total_j) + " J for the whole command");
  if (parts.empty()) parts.emplace_back("only part of the run was measured");
  return labelled("Energy", parts) +
         (energy.idle_w ? ". That includes the idle " + figure(*energy.idle_w) + " W"
                        : ". The idle power is unknown") +
         ". From " + join(energy.rails, " + ") + ", sampled every " + figure(energy.step_ms) +
         " ms.";
}

// Clocks, heat and delays during decode, or during the whole run if nothing was decoded.
std::string conditions_line(const analysis::Summary& summary) {
  const bool decodes = summary.totals.phase(analysis::kDecode) != nullptr;
  const std::optional<std::string> phase =
      decodes ? std::optional<std::string>(analysis::kDecode) : std::nullopt;
  const std::vector<SensorTotal>& sensors = decodes ? summary.totals.sensors : summary.sensors;
  std::vector<std::string> parts;
  for (const SensorTotal& sensor : sensors) {
    if (sensor.phase != phase || !sensor.mean || parts.size() == 6) continue;
    if (sensor.unit == kCpuFrequency.unit)
      parts.push_back(sensor.subject + " at " + whole(*sensor.mean) + " MHz");
    if (sensor.quantity == kGpuLoad.name) parts.push_back("GPU load " + whole(*sensor.mean) + "%");
  }
  if (const SensorTotal* hottest = analysis::highest_of(sensors, kTemperature, phase)) {
    parts.push_back("up to " + whole(hottest->max.value_or(0)) + " C (" + hottest->subject + ")");
  }
  for (const trace::Quantity& flag : {kUnderVoltage, kFirmwareThrottling}) {
    const SensorTotal* raised = analysis::highest_of(sensors, flag, phase);
    if (const double percent = raised != nullptr ? 100 * raised->mean.value_or(0) : 0; percent >= 1)
      parts.push_back(std::string(flag.name) + " for " + whole(percent) + "% of the time");
  }
  const auto total = [&](const trace::Quantity& quantity) {
    return analysis::total_of(sensors, quantity, phase).value_or(0);
  };
  if (const auto instructions = analysis::instructions_per_cycle(sensors, phase))
    parts.push_back(figure(*instructions) + " instructions a cycle");
  if (total(kMajorFaults) >= 1) parts.push_back(whole(total(kMajorFaults)) + " major faults");
  if (total(kThrottledTime) >= 1)
    parts.push_back(whole(total(kThrottledTime)) + " ms held back by the CPU quota");
  if (total(kRunQueueDelay) >= 1)
    parts.push_back("threads waited " + whole(total(kRunQueueDelay)) + " ms for a core");
  return labelled(decodes ? "During decode" : "During the run", parts);
}

std::string allocator_line(const analysis::Summary& summary) {
  std::vector<std::string> parts;
  const auto add = [&](const std::vector<SensorTotal>& sensors,
                       const std::optional<std::string>& phase) {
    const auto total = [&](const trace::Quantity& quantity) {
      return analysis::total_of(sensors, quantity, phase);
    };
    if (!total(kAllocatorTime)) return;
    parts.push_back(figure(total(kAllocatorTime).value_or(0)) + " ms for " +
                    whole(total(kAllocations).value_or(0)) +
                    size(" allocations of ", total(kAllocatedBytes), " in ") +
                    phase.value_or("all"));
  };
  add(summary.sensors, std::nullopt);
  add(summary.totals.sensors, analysis::kDecode);
  return labelled("Allocator", parts);
}

}  // namespace

std::vector<std::string> resource_lines(const analysis::Summary& summary) {
  const analysis::Memory& memory = summary.memory;
  std::vector<std::string> lines = {
      energy_line(summary),
      labelled("Memory",
               {size("peak ", memory.peak_bytes), size("weights ", memory.weights_bytes),
                size("KV cache ", memory.kv_cache_bytes), size("compute ", memory.compute_bytes)}),
      conditions_line(summary), allocator_line(summary)};
  std::erase(lines, "");
  for (std::string& line : lines) line = printable(line);
  return lines;
}

std::string unmeasured_line(const analysis::Summary& summary) {
  std::vector<std::string> topics;
  for (const std::string topic : {"power", "temperature", "CPU frequency"}) {
    const bool is_explained =
        topic == "power" && (summary.energy || !summary.why_no_energy.empty());
    if (summary.recording.properties.contains("unmeasured." + topic) && !is_explained)
      topics.push_back(topic);
  }
  return topics.empty() ? ""
                        : "Not measured: " + join(topics, ", ") + ". `lmprof doctor` says why.";
}

}  // namespace lmprof::report
