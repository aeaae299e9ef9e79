// Defines the metrics of `record --metrics`, and writes them with their labels escaped.
#include "live/metrics_text.h"

#include <fmt/format.h>

#include "report/wording.h"

namespace lmprof::live {
namespace {

using namespace trace::quantities;

// The values of one metric. They are keyed by their labels as written, so that no series can appear
// twice.
using Samples = std::map<std::string, double>;

struct SensorMetric {
  trace::Quantity quantity;
  const char* name;
  const char* help;
  double scale = 1;
};

constexpr std::array<SensorMetric, 7> kSensorMetrics = {{
    {kCpuFrequency, "cpu_frequency_hertz", "The clock of a cluster of cores.", 1e6},
    {kGpuFrequency, "gpu_frequency_hertz", "The clock of a GPU.", 1e6},
    {kGpuLoad, "gpu_load_ratio", "The share of time that a GPU is busy.", 0.01},
    {kTemperature, "temperature_celsius", "The temperature of a thermal zone."},
    {kPower, "power_watts", "The power on a rail. Rails may contain each other."},
    {kEnergy, "energy_joules_total", "The energy on a rail that counts it."},
    {kResidentMemory, "resident_memory_bytes", "The memory of the command's largest process."},
}};

// The number of bytes in the text's first character, or 0 if that is not printable.
std::size_t character_length(std::string_view text) {
  for (std::size_t length = 1; length <= 4; ++length) {
    const std::string_view start = text.substr(0, length);
    if (report::printable(start) == start) return start.size();
  }
  return 0;
}

// A byte that is not UTF-8 would fail the whole scrape. It is spelled out and not replaced, so that
// names which differ only in such bytes stay different.
std::string label(const char* name, std::string_view text) {
  std::string value;
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    if (text.front() == '"' || text.front() == '\\') value += '\\';
    if (length > 0) value += text.substr(0, length);
    if (length == 0) value += fmt::format("\\\\x{:02x}", static_cast<unsigned char>(text.front()));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return fmt::format("{}=\"{}\"", name, value);
}

std::string heading(std::string_view name, const char* type, const char* help) {
  return fmt::format("# HELP lmprof_{0} {2}\n# TYPE lmprof_{0} {1}\n", name, type, help);
}

std::string family(std::string_view name, const char* help, const Samples& samples) {
  if (samples.empty()) return {};
  std::string text = heading(name, name.ends_with("_total") ? "counter" : "gauge", help);
  for (const auto& [labels, value] : samples)
    text += fmt::format("lmprof_{}{} {}\n", name, labels.empty() ? "" : '{' + labels + '}', value);
  return text;
}

std::string histogram(const char* name, const char* help, const Histogram& times) {
  std::string text = heading(name, "histogram", help);
  for (std::size_t index = 0; index < times.at_most.size(); ++index) {
    text += fmt::format("lmprof_{}_bucket{{le=\"{}\"}} {}\n", name,
                        Histogram::kBoundsMs[index] / 1000, times.at_most[index]);
  }
  return text + fmt::format(
                    "lmprof_{0}_bucket{{le=\"+Inf\"}} {1}\nlmprof_{0}_sum {2}\n"
                    "lmprof_{0}_count {1}\n",
                    name, times.count, times.sum_ms / 1000);
}

std::string phase_metrics(const Status& status) {
  Samples seconds;
  Samples tokens;
  Samples calls;
  Samples active;
  for (const auto& [name, sum] : status.phases) {
    const std::string labels = label("phase", name);
    seconds[labels] += sum.total_ms / 1000;
    tokens[labels] += static_cast<double>(sum.tokens);
    calls[labels] += static_cast<double>(sum.calls);
    active[labels] = 0;
  }
  if (status.current_phase) active[label("phase", *status.current_phase)] = 1;
  return family("phase_seconds_total", "Time in a phase.", seconds) +
         family("phase_tokens_total", "Tokens that a phase worked on.", tokens) +
         family("phase_calls_total", "Times that a phase ran.", calls) +
         family("phase_active", "1 for the phase that the engine is in.", active);
}

std::string op_metrics(const Status& status) {
  Samples seconds;
  for (const auto& [labels, ms] : status.op_counters_ms) {
    const auto& [phase, op, backend] = labels;
    seconds[report::join({label("phase", phase), label("op", op), label("backend", backend)},
                         ",")] += ms / 1000;
  }
  return family("op_seconds_total", "Wall time in the kernels of an op.", seconds);
}

std::string sensor_metrics(const Status& status) {
  std::string text;
  for (const SensorMetric& metric : kSensorMetrics) {
    Samples samples;
    for (const analysis::Reading& reading : status.readings) {
      if (reading.quantity.name != metric.quantity.name) continue;
      samples[reading.subject.empty() ? "" : label("sensor", reading.subject)] =
          reading.value * metric.scale;
    }
    text += family(metric.name, metric.help, samples);
  }
  return text;
}

}  // namespace

std::string metrics_text(const Status& status) {
  Samples models;
  for (const std::string& model : status.models) models[label("file", model)] = 1;
  return family("model_info", "A model that the command has loaded.", models) +
         phase_metrics(status) +
         histogram("first_token_seconds", "From the start of a prompt to its answer's first token.",
                   status.tokens.first) +
         histogram("token_latency_seconds", "From one token of a sequence to its next.",
                   status.tokens.later) +
         op_metrics(status) + sensor_metrics(status) +
         family("lost_events_total", "Events that the other metrics lack.",
                {{"", static_cast<double>(status.lost_events)}});
}

}  // namespace lmprof::live
