// Picks the overview's settings, ops and caveats from a Summary, and builds its comparison tables.
#include "analysis/overview.h"

#include <fmt/chrono.h>

#include <algorithm>

#include "analysis/sensors/sensor_totals.h"
#include "analysis/settings.h"
#include "analysis/totals/kernel_totals.h"
#include "facts/facts.h"

namespace lmprof::analysis {
namespace {

using enum ColumnKind;

// The settings that a user would sweep, as far as they differ between the segments.
std::vector<Column> differing_properties(const Summary& summary) {
  const std::vector<Column> candidates = {{facts::kModelFile, "Model"},
                                          {facts::kThreads, "Threads", kInteger},
                                          {facts::kMicroBatchSize, "Micro-batch", kInteger},
                                          {facts::kBatchSize, "Batch", kInteger},
                                          {facts::kFlashAttention, "Flash"},
                                          {facts::kKeyCacheType, "K"},
                                          {facts::kValueCacheType, "V"}};
  std::vector<Column> columns;
  for (const Column& column : candidates) {
    std::set<Value> values;
    for (const Segment& segment : summary.segments) {
      const auto found = segment.properties.find(column.key);
      if (found != segment.properties.end() && !segment.is_helper &&
          !is_cut_to_context(segment.properties, column.key))
        values.insert(found->second);
    }
    if (values.size() > 1) columns.push_back(column);
  }
  return columns;
}

}  // namespace

Properties shared_properties(const Summary& summary) {
  std::optional<Properties> shared;
  for (const Segment& segment : summary.segments) {
    if (segment.number == 0 || segment.is_helper) continue;
    if (!shared) shared = segment.properties;
    std::erase_if(*shared, [&](const auto& entry) {
      const auto found = segment.properties.find(entry.first);
      return found == segment.properties.end() || found->second != entry.second;
    });
  }
  Properties all = shared.value_or(Properties());
  all.insert(summary.recording.properties.begin(), summary.recording.properties.end());
  return all;
}

std::string clock_text(const RecordingFacts& recording, double ms) {
  constexpr std::int64_t kMinutesADay = std::int64_t{24} * 60;
  if (!recording.start_unix_ns || !(std::abs(ms) < 1e12)) return {};
  const std::int64_t minutes =
      number_of(recording.properties, facts::kUtcOffset).value_or(0) / 60 % kMinutesADay;
  const std::int64_t local_ms =
      whole_number(static_cast<double>(*recording.start_unix_ns) / kNsPerMs + ms) +
      minutes * 60'000;
  if (local_ms < 0) return {};
  return fmt::format("{:%FT%T}.{:03}{}{:02}:{:02}", fmt::gmtime(local_ms / 1000), local_ms % 1000,
                     minutes < 0 ? '-' : '+', std::abs(minutes) / 60, std::abs(minutes) % 60);
}

Table segment_table(const Summary& summary) {
  const std::vector<Column> properties = differing_properties(summary);
  Table table{{{"segment", "Segment", kInteger}}};
  table.columns.insert(table.columns.end(), properties.begin(), properties.end());
  table.columns.insert(table.columns.end(), {{"prefill_tokens", "Prefill", kInteger},
                                             {"prefill_rate", "tokens/s", kRate},
                                             {"decode_tokens", "Decode", kInteger},
                                             {"decode_rate", "tokens/s", kRate},
                                             {"depth", "Depth", kInteger},
                                             {"first_token_ms", "First ms", kMilliseconds},
                                             {"p50_ms", "p50 ms", kMilliseconds},
                                             {"p99_ms", "p99 ms", kMilliseconds}});
  for (const Segment& segment : summary.segments) {
    if (segment.number == 0 || segment.is_helper) continue;
    std::vector<Value>& cells = table.rows.emplace_back(row(segment.number));
    for (const Column& column : properties) {
      const auto found = segment.properties.find(column.key);
      cells.push_back(found != segment.properties.end() ? found->second : Value());
    }
    const Totals& totals = segment.totals;
    for (const char* name : {kPrefill, kDecode}) {
      const PhaseTotal* phase = totals.phase(name);
      cells.push_back(phase != nullptr ? cell(phase->tokens) : Value());
      cells.push_back(phase != nullptr ? cell(phase->tokens_per_second) : Value());
    }
    cells.push_back(cell(segment.start_depth));
    cells.push_back(totals.first_token ? cell(totals.first_token->p50_ms) : Value());
    cells.push_back(totals.token_latency ? cell(totals.token_latency->p50_ms) : Value());
    cells.push_back(totals.token_latency ? cell(totals.token_latency->p99_ms) : Value());
  }
  return table;
}

Table device_table(const std::vector<std::pair<std::string, Summary>>& devices) {
  Table table{{{"device", "Device"},
               {"prefill_rate", "Prefill t/s", kRate},
               {"decode_rate", "Decode t/s", kRate},
               {"first_token_ms", "First ms", kMilliseconds},
               {"p99_ms", "p99 ms", kMilliseconds},
               {"energy_per_token_j", "J/token", kNumber},
               {"temperature_c", "Celsius", kNumber},
               {"peak_bytes", "Peak", kBytes}}};
  for (const auto& [name, summary] : devices) {
    const Totals& totals = summary.totals;
    const auto of = [&](const char* phase, std::optional<double> PhaseTotal::*field) {
      return totals.phase(phase) != nullptr ? totals.phase(phase)->*field : std::nullopt;
    };
    const SensorTotal* hottest =
        highest_of(summary.sensors, trace::quantities::kTemperature, std::nullopt);
    std::vector<Value>& cells =
        table.rows.emplace_back(row(name, of(kPrefill, &PhaseTotal::tokens_per_second),
                                    of(kDecode, &PhaseTotal::tokens_per_second)));
    cells.push_back(totals.first_token ? cell(totals.first_token->p50_ms) : Value());
    cells.push_back(totals.token_latency ? cell(totals.token_latency->p99_ms) : Value());
    cells.push_back(cell(of(kDecode, &PhaseTotal::energy_per_token_j)));
    cells.push_back(hottest != nullptr ? cell(hottest->max) : Value());
    cells.push_back(summary.memory.peak_bytes ? cell(whole_number(*summary.memory.peak_bytes))
                                              : Value());
  }
  return table;
}

std::vector<std::optional<std::string>> phases_with_ops() {
  auto known = kKnownPhases;
  std::ranges::sort(known, {}, &KnownPhase::ops_order);
  std::vector<std::optional<std::string>> names;
  for (const KnownPhase& phase : known) {
    if (phase.ops_order != kUnranked) names.emplace_back(phase.name);
  }
  names.emplace_back();
  return names;
}

std::vector<TopOps> top_ops(const Totals& totals, std::size_t most) {
  std::vector<TopOps> groups;
  const auto add = [&](const std::optional<std::string>& phase) {
    TopOps top{phase};
    for (const OpTotal& op : totals.ops) {
      if (op.phase == phase && !op.is_queueing && top.ops.size() < most) top.ops.push_back(op);
    }
    if (!top.ops.empty()) groups.push_back(std::move(top));
  };
  for (const std::optional<std::string>& phase : phases_with_ops()) add(phase);
  if (groups.empty() && !totals.ops.empty()) add(totals.ops.front().phase);
  return groups;
}

Caveats caveats_about(const Summary& summary) {
  constexpr double kShortKernelMs = 0.05;
  Caveats doubts;
  for (const NamedTotal& reason : summary.unobserved_outside_phases)
    doubts.unobserved_ms[reason.name] += reason.total_ms;
  for (const PhaseTotal& phase : summary.totals.phases) {
    for (const NamedTotal& reason : phase.unobserved)
      doubts.unobserved_ms[reason.name] += reason.total_ms;
    doubts.has_estimates = doubts.has_estimates || phase.estimated;
  }
  for (const OpTotal& op : summary.totals.ops) {
    if (op.opaque) doubts.opaque_backends.insert(op.backend);
  }
  // Another tool recorded the trace, and its cost of timing a kernel is unknown.
  if (summary.recording.properties.contains(facts::kSource)) return doubts;
  if (timed_steps_of(summary.totals, kDecode)) return doubts;
  for (const GpuUse& use : summary.totals.gpu_use) {
    const auto kernels = static_cast<double>(use.kernels);
    if (use.phase == kDecode && use.busy_ms < kShortKernelMs * kernels)
      doubts.short_kernels_us.emplace_back(use.device, 1000 * use.busy_ms / kernels);
  }
  return doubts;
}

}  // namespace lmprof::analysis
