// Words the report's speeds and the costs of its findings, and adapts tables for the overview.
#include "report/sentences/results.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/text_table.h"
#include "report/wording.h"
#include "schema/tables.h"

namespace lmprof::report {
namespace {

using analysis::ColumnKind;
using analysis::Value;

std::string limit_text(const analysis::PhaseTotal& phase) {
  if (!phase.best_tokens_per_second) return {};
  const analysis::Roofline& cpu = phase.roofline;
  const double gpu_ms = phase.gpu_roofline.limit_ms.value_or(0);
  const bool is_memory_bound =
      cpu.memory_limit_ms + gpu_ms > (cpu.limit_ms.value_or(0) + gpu_ms) / 2;
  std::string where = counted(static_cast<std::uint64_t>(cpu.roof.cores), "core");
  if (gpu_ms > 0) where = cpu.streamed_bytes > 0 ? "the GPU and " + where : "the GPU";
  return fmt::format("; {} allows {:.0f}/s on {}", is_memory_bound ? "memory" : "arithmetic",
                     *phase.best_tokens_per_second, where);
}

}  // namespace

analysis::Table phase_table(const analysis::Summary& summary) {
  analysis::Table table = schema::table_by("phase", summary);
  if (!summary.wall_time) return table;
  const auto add = [&](const char* name, double ms) {
    std::vector<Value>& cells = table.rows.emplace_back(table.columns.size());
    cells.at(table.place_of("phase")) = name;
    cells.at(table.place_of("total_ms")) = ms;
  };
  const analysis::WallTime& wall = *summary.wall_time;
  const double visible_ms = wall.total_ms / 1000;
  if (wall.overlap_ms > visible_ms) add("side by side", -wall.overlap_ms);
  if (wall.probe_ms > visible_ms) add("timing ops", wall.probe_ms);
  add("outside phases", wall.outside_ms);
  add("wall time", wall.total_ms);
  return table;
}

analysis::Table gpu_table(const analysis::Summary& summary) {
  analysis::Table table = schema::table_by("gpu", summary);
  const std::size_t phase = table.place_of("phase");
  table.columns[phase].title = "GPU use in";
  for (auto& row : table.rows) {
    if (row[phase] == Value()) row[phase] = "no phase";
    // The overview's first lines already name a single GPU.
    if (summary.gpus.size() == 1) row[table.place_of("device")] = {};
    if (!summary.has_several_segments()) row[table.place_of("segment")] = {};
  }
  return table;
}

analysis::Table marker_table(const analysis::Summary& summary) {
  constexpr std::size_t kMax = 8;
  analysis::Table table = schema::table_by("marker", summary);
  table.rows.resize(std::min(table.rows.size(), kMax));
  for (auto& row : table.rows) row[0] = shortened(cell_text(row[0], ColumnKind::kText), 48);
  return table;
}

std::string builds_line(const analysis::Summary& summary) {
  std::vector<std::string> parts;
  parts.reserve(summary.builds.size());
  for (const analysis::NamedTotal& builds : summary.builds) {
    parts.push_back(counted(builds.count, printable(builds.name)) + " took " +
                    figure(builds.total_ms) + " ms in all.");
  }
  return join(parts, " ");
}

std::string cost_text(const analysis::Finding& finding) {
  const std::string phase = finding.paid_by != nullptr ? finding.paid_by : "";
  const std::string cost =
      finding.cost_ms_per_token && !phase.empty()
          ? figure(*finding.cost_ms_per_token) +
                (phase == analysis::kPrefill ? " ms a prompt token" : " ms a token")
          : figure(finding.cost_ms) + (phase.empty() ? " ms in all" : " ms of " + phase);
  const std::string share =
      finding.cost_percent < 1 ? "under 1" : fmt::format("{:.0f}", finding.cost_percent);
  return fmt::format("{} {}, {}% of the {}", finding.bound_name(), cost, share, finding.percent_of);
}

std::string finding_heading(const analysis::Finding& finding, const analysis::Summary& summary) {
  const std::string where = summary.has_several_segments() && finding.segment > 0
                                ? fmt::format(" (segment {})", finding.segment)
                                : "";
  return printable(finding.title) + where + ": " + cost_text(finding);
}

std::vector<Headline> headlines(const analysis::Totals& totals) {
  std::vector<Headline> lines;
  if (const auto& first = totals.first_token) {
    lines.push_back({"First token", figure(first->p50_ms) + " ms",
                     first->count > 1 ? fmt::format("median of {} prompts; p95 {} ms", first->count,
                                                    figure(first->p95_ms))
                     : totals.phase(analysis::kEncode) != nullptr ? "with encoding"
                                                                  : "from the start of prefill"});
  }
  for (const auto& [name, label] :
       {std::pair{analysis::kPrefill, "Prefill"}, std::pair{analysis::kDecode, "Decode"}}) {
    const analysis::PhaseTotal* phase = totals.phase(name);
    if (phase == nullptr || !phase->tokens_per_second) continue;
    const std::string evaluated =
        phase->evaluated_tokens > phase->tokens && totals.drafts.offered == 0
            ? fmt::format(", for which {} were evaluated", phase->evaluated_tokens)
            : "";
    lines.push_back({label, figure(*phase->tokens_per_second) + " tokens/s",
                     counted(phase->tokens, "token") + evaluated +
                         (phase->estimated ? ", estimated" : "") + limit_text(*phase)});
  }
  if (const auto& [offered, accepted] = totals.drafts; offered > 0) {
    lines.push_back({"Drafts",
                     fmt::format("{:.0f}% accepted", 100.0 * static_cast<double>(accepted) /
                                                         static_cast<double>(offered)),
                     fmt::format("{} of {}; decode has the time of all", accepted, offered)});
  }
  if (const auto& latency = totals.token_latency) {
    lines.push_back(
        {"Token latency", "p50 " + figure(latency->p50_ms) + " ms",
         fmt::format("p95 {} ms, p99 {} ms", figure(latency->p95_ms), figure(latency->p99_ms))});
  }
  return lines;
}

std::optional<Headline> wall_time_line(const analysis::Summary& summary) {
  if (!summary.wall_time || summary.wall_time->total_ms <= 0 || summary.totals.phases.empty())
    return std::nullopt;
  const analysis::WallTime& wall = *summary.wall_time;
  return Headline{
      "Wall time", figure(wall.total_ms) + " ms",
      fmt::format("{:.0f}% of it outside all phases", 100 * wall.outside_ms / wall.total_ms)};
}

std::string timed_steps_line(const analysis::Totals& totals) {
  std::vector<std::string> parts;
  for (const auto& [phase, batches] : totals.by_kernel_phase) {
    if (batches.timed_steps > 0 && batches.timed_steps < batches.steps)
      parts.push_back(
          fmt::format("{} of {} {} steps", batches.timed_steps, batches.steps, printable(phase)));
  }
  return parts.empty()
             ? ""
             : "Ops were timed on " + join(parts, " and ") + ", and speeds come from the others.";
}

std::vector<std::string> step_lines(const analysis::Totals& totals, double least_ms) {
  constexpr std::size_t kMax = 4;
  std::vector<std::string> lines;
  for (const analysis::PhaseTotal& phase : totals.phases) {
    if (phase.steps.empty() || phase.steps[0].total_ms < least_ms ||
        phase.name == analysis::kWarmup)
      continue;
    std::vector<std::string> parts;
    for (const analysis::NamedTotal& step : phase.steps) {
      if (parts.size() == kMax) {
        parts.push_back(fmt::format("{} more", phase.steps.size() - kMax));
        break;
      }
      parts.push_back(printable(step.name) + " " + figure(step.total_ms));
    }
    lines.push_back(fmt::format("In {} (ms): {}", printable(phase.name), join(parts, ", ")));
  }
  return lines;
}

}  // namespace lmprof::report
