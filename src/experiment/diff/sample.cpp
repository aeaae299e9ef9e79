// Reduces a trace's summary to what `lmprof diff` compares: metrics, times per token, and setup.
#include "experiment/diff/sample.h"

#include <fmt/format.h>

#include "analysis/sensors/sensor_totals.h"
#include "experiment/diff/scatter.h"
#include "experiment/harness/metrics.h"
#include "facts/facts.h"
#include "report/wording.h"

namespace lmprof::diff {
namespace {

using namespace analysis;
using enum Piece::Kind;

void add_phases(const Summary& summary, Sample& sample) {
  for (const PhaseTotal& phase : summary.totals.phases) {
    const bool makes_tokens = phase.name == kPrefill || phase.name == kDecode ||
                              phase.name == kSampling || phase.name == kDetokenize;
    const double tokens = makes_tokens ? harness::tokens_of(summary.totals, phase.name) : 0;
    if (tokens == 0) continue;
    sample.tokens[phase.name] = tokens;
    sample.ms[{kPhase, phase.name}] = phase.total_ms / tokens;
    for (const NamedTotal& step : phase.steps)
      sample.ms[{kStep, phase.name, step.name}] = step.total_ms / tokens;
    if (phase.split.kernels_ms == 0) continue;
    sample.ms[{kStep, phase.name, "host work"}] = phase.split.host_ms / tokens;
    sample.ms[{kStep, phase.name, "GPU idle"}] = phase.split.device_idle_ms / tokens;
  }
  // The part of a token's latency that is spent outside the engine, such as on printing.
  const auto latency = sample.figures.find(kDecode);
  if (latency == sample.figures.end() || !sample.tokens.contains(kDecode)) return;
  double between = latency->second;
  for (const char* phase : {kDecode, kSampling, kDetokenize}) {
    if (sample.tokens.contains(phase)) between -= sample.ms[{kPhase, phase}];
  }
  sample.ms[{kPhase, kDecode, harness::kBetweenPhases}] = std::max(0.0, between);
}

void add_kernels(const Summary& summary, Sample& sample) {
  if (const auto mixed = summary.totals.by_kernel_phase.find(kMixed);
      mixed != summary.totals.by_kernel_phase.end() && mixed->second.tokens > 0)
    sample.tokens[kMixed] = static_cast<double>(mixed->second.tokens);
  const bool has_tokens = !sample.tokens.empty();
  for (const KernelTotal& kernel : summary.totals.kernels) {
    if (kernel.is_queueing) continue;
    const std::string phase = kernel.phase.value_or("");
    if (kernel.total_ms > 0) sample.figures[kKernelTime] += kernel.total_ms;
    if (has_tokens && !sample.tokens.contains(phase)) continue;
    const double ms = kernel.total_ms / (has_tokens ? sample.tokens[phase] : 1);
    sample.ms[{kOp, phase, kernel.op.value_or(kernel.name)}] += ms;
    if (kernel.layer) sample.ms[{kLayer, phase, "", kernel.layer}] += ms;
    if (kernel.op && kernel.op != kernel.name)
      sample.ms[{kKernel, phase, kernel.node.value_or(kernel.name), kernel.layer}] += ms;
  }
  sample.has_all_kernels = !summary.totals.kernels.empty() && summary.recording.lost_events == 0;
}

void add_parts(const Summary& summary, Sample& sample) {
  for (const char* phase : {kPrefill, kDecode}) {
    for (const auto& [row, ms] : harness::part_times_of(summary, phase)) {
      sample.parts[phase][row] = ms;
      if (harness::is_named_part(row)) sample.ms[{kPart, phase, row}] = ms;
    }
  }
}

// Only the threads that run the phases count, so that the times can be set against the phases' own.
// What they do between an answer's phases counts as decode's.
void add_functions(const Summary& summary, Sample& sample) {
  const Profile& profile = summary.profile;
  sample.has_stacks = summary.recording.properties.contains(facts::kSampleRate);
  const bool has_tokens = !sample.tokens.empty();
  for (const PlacedSample& stack : profile.samples) {
    const std::string phase =
        profile.places[stack.place].phase.value_or(stack.token >= 0 ? kDecode : "");
    if (stack.is_workers || (has_tokens && !sample.tokens.contains(phase))) continue;
    const Piece piece{kFunction, phase, profile.function_of(stack.node).name};
    const double ms = stack.ms / (has_tokens ? sample.tokens[phase] : 1);
    sample.ms[piece] += ms;
    sample.variance[piece] += ms * ms;
  }
}

void add_setup(const Summary& summary, Sample& sample) {
  const auto add = [&](const Properties& properties) {
    for (const auto& [key, value] : properties) {
      const bool is_setup = (key.starts_with("engine.") && key != facts::kStartUpTime) ||
                            key.starts_with("model.") || key.starts_with("settings.") ||
                            key.starts_with("device.") || key.starts_with("environment.") ||
                            key == facts::kLevel || key == facts::kStart;
      if (is_setup) sample.setup[key].insert(report::cell_text(value, ColumnKind::kText));
    }
  };
  add(summary.recording.properties);
  for (const Segment& segment : summary.segments) add(segment.properties);
  for (const OpTotal& op : summary.totals.ops) sample.setup["back ends"].insert(op.backend);
  std::set<std::string>& types = sample.setup[kWeightTypes] = harness::weight_types_of(summary);
  if (types.empty()) types = {"not seen"};
  for (const char* phase : {kPrefill, kDecode}) {
    if (sample.tokens.contains(phase))
      sample.setup[fmt::format("{} tokens", phase)].insert(fmt::format("{}", sample.tokens[phase]));
  }
  // Each word counts under the flag before it, so that only the flags that differ are shown.
  std::map<std::string, std::vector<std::string>> flags;
  std::string flag = "program";
  for (const std::string& word : summary.recording.command) {
    const bool is_flag =
        word.size() > 1 && word[0] == '-' && std::isdigit(static_cast<unsigned char>(word[1])) == 0;
    if (is_flag) flag = "flag " + word;
    flags[flag].push_back(is_flag ? "" : word);
  }
  for (const auto& [name, words] : flags) {
    const std::string value = report::join(words, " ");
    sample.setup[name].insert(value.empty() ? "given" : value);
  }

  using namespace trace::quantities;
  for (const trace::Quantity& quantity : {kCpuFrequency, kGpuFrequency, kTemperature}) {
    const SensorTotal* sensor = highest_of(summary.totals.sensors, quantity, kDecode);
    if (sensor == nullptr) sensor = highest_of(summary.sensors, quantity, std::nullopt);
    if (sensor != nullptr && sensor->mean)
      sample.levels[fmt::format("{}, {}", quantity.name, quantity.unit)] = *sensor->mean;
  }
}

}  // namespace

Sample sample_of(const Summary& summary, std::string name, bool is_new, bool was_cooled) {
  const RecordingFacts& recording = summary.recording;
  Sample sample{std::move(name), is_new, recording.start_unix_ns};
  for (const harness::Metric& metric : harness::metrics()) {
    if (const std::optional<double> figure = metric.read(summary))
      sample.figures[metric.name] = *figure;
  }
  const auto waited_ns = number_of(recording.properties, facts::kCommandStart).value_or(0);
  if (const double ms =
          recording.duration_ms.value_or(0) - static_cast<double>(waited_ns) / kNsPerMs;
      ms > 0)
    sample.figures[kRunTime] = ms;
  add_phases(summary, sample);
  add_kernels(summary, sample);
  add_parts(summary, sample);
  add_functions(summary, sample);
  add_setup(summary, sample);
  sample.provenance = harness::Provenance(summary);
  sample.disturbance = harness::Disturbance(summary, was_cooled);
  sample.noise[kInference] = reach_of_noise(summary, kInference);
  for (const auto& [metric, figure] : sample.figures)
    sample.noise[metric] = reach_of_noise(summary, metric);

  for (const std::string& reason : recording.incomplete_because)
    sample.caveats.push_back(sample.name + " is incomplete: " + reason + ".");
  if (recording.incomplete_because.empty() && recording.exit_code.value_or(0) != 0) {
    sample.caveats.push_back(fmt::format("In {}, the command ended with exit code {}.", sample.name,
                                         *recording.exit_code));
  }
  for (const std::string& note : recording.notes) {
    if (note.starts_with("The start was not cold")) sample.caveats.push_back(note);
  }
  return sample;
}

}  // namespace lmprof::diff
