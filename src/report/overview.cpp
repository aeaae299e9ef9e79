// `report --format text` and `md`. Both write the same document, but text leaves out detail so that
// the overview fits one screen.
#include "analysis/overview.h"

#include <algorithm>
#include <array>
#include <limits>

#include "report/document/formats.h"
#include "report/report.h"
#include "report/sentences/account.h"
#include "report/sentences/caveats.h"
#include "report/sentences/functions.h"
#include "report/sentences/resources.h"
#include "report/sentences/results.h"
#include "report/sentences/setup.h"
#include "report/text_table.h"
#include "report/wording.h"
#include "schema/rows.h"
#include "schema/tables.h"

namespace lmprof::report {
namespace {

using analysis::Summary;

struct Detail {
  std::size_t findings_in_full;
  std::size_t ops_a_phase;
  double least_step_percent = 0;  // of the wall time, for a phase's steps to get a line
  std::size_t host_work_lines = 2;
  bool names_routines = true;
  std::size_t account_lines = 2;  // of outliers, and of parts
  bool is_for_screen = true;
};
constexpr auto kMostDetailFirst = std::to_array<Detail>({{2, 4},
                                                         {2, 3},
                                                         {1, 4},
                                                         {1, 3},
                                                         {1, 2},
                                                         {1, 2, 1},
                                                         {1, 2, 1, 1},
                                                         {1, 2, 1, 1, false},
                                                         {1, 2, 1, 1, false, 1},
                                                         {1, 1, 1, 1, false, 1},
                                                         {1, 0, 1, 1, false, 1},
                                                         {1, 0, 1, 0, false, 0}});
constexpr std::size_t kAll = std::numeric_limits<std::size_t>::max();
constexpr Detail kFullDetail = {
    .findings_in_full = kAll, .ops_a_phase = 8, .host_work_lines = kAll, .is_for_screen = false};

void add_findings(Document& document, const Summary& summary, Detail detail) {
  const std::size_t count = summary.findings.size();
  if (count == 0) return;
  document.add(Section{"Findings"});
  const std::size_t listed = std::min(count, std::max<std::size_t>(6, detail.findings_in_full));
  for (std::size_t place = 0; place < listed; ++place) {
    const analysis::Finding& finding = summary.findings[place];
    document.add(
        Callout{finding_heading(finding, summary),
                place < detail.findings_in_full ? finding.message + " " + finding.advice : ""});
  }
  if (count > detail.findings_in_full)
    document.add_remark("--format md explains every finding.", Tone::kQuiet);
}

void add_section(Document& document, const char* title, analysis::Table table) {
  if (table.rows.empty()) return;
  document.add(Section{title});
  document.add(std::move(table));
}

// A narrow table, which leaves room for a bar beside each op.
BarChart op_bars(const analysis::Totals& totals, const char* title, std::size_t ops_a_phase) {
  using enum analysis::ColumnKind;
  constexpr std::size_t kLongestOp = 32;
  const bool has_phases = !totals.phases.empty();
  const bool has_tokens =
      std::ranges::any_of(totals.ops, [](const auto& op) { return op.ms_per_token.has_value(); });
  BarChart chart{{{{"", title},
                   {"", ""},
                   {"", "Back end"},
                   {"", has_tokens ? "ms/token" : "Total ms", kMilliseconds},
                   {"", has_phases ? "Of phase" : "Of all", kPercent}}}};
  for (const analysis::TopOps& group : analysis::top_ops(totals, has_phases ? ops_a_phase : 10)) {
    for (const analysis::OpTotal& op : group.ops) {
      chart.table.rows.push_back({&op == group.ops.data() ? phase_text(group.phase) : "",
                                  shortened(printable(op.op), kLongestOp), op.backend,
                                  op.ms_per_token
                                      ? figure(*op.ms_per_token)
                                      : figure(op.total_ms) + (has_tokens ? " in all" : ""),
                                  analysis::cell(op.percent)});
      chart.percents.push_back(op.percent.value_or(0));
    }
  }
  return chart;
}

void add_ops(Document& document, const analysis::Summary& summary, Detail detail) {
  const analysis::Totals& totals = summary.totals;
  // What --keep has left may be slower or faster than the whole run.
  const char* title = summary.is_thinned ? "Kept ops" : "Top ops";
  if (detail.is_for_screen) {
    if (BarChart chart = op_bars(totals, title, detail.ops_a_phase); !chart.percents.empty())
      document.add(std::move(chart));
    if (detail.names_routines) document.add_remark(routines_line(totals), Tone::kQuiet);
    return;
  }
  std::vector<analysis::OpTotal> ops;
  for (const analysis::TopOps& group : analysis::top_ops(totals, detail.ops_a_phase))
    ops.insert(ops.end(), group.ops.begin(), group.ops.end());
  for (analysis::OpTotal& op : ops) op.phase = phase_text(op.phase);
  add_section(document, title, schema::op_schema().table(ops));
}

void add_first(Document& document, const std::vector<std::string>& lines, std::size_t most) {
  for (std::size_t place = 0; place < std::min(lines.size(), most); ++place)
    document.add_remark(lines[place]);
}

void add_host_work(Document& document, const Summary& summary, Detail detail) {
  add_first(document, host_work_lines(summary), detail.host_work_lines);
}

void add_account(Document& document, const Summary& summary, Detail detail) {
  document.add_remark(wait_line(summary));
  if (!summary.has_several_segments())
    add_first(document, part_lines(summary), detail.account_lines);
  if (detail.account_lines > 1) document.add_remark(experts_line(summary));
  add_first(document, outlier_lines(summary), detail.account_lines);
  document.add_remark(avoidable_line(summary));
}

void add_functions(Document& document, const Summary& summary) {
  analysis::Table table = top_functions(summary, 10);
  if (table.rows.empty()) return;
  add_section(document, "Top functions", std::move(table));
  document.add_remark(samples_line(summary), Tone::kQuiet);
}

void add_segments(Document& document, const Summary& summary) {
  add_section(document, "Segments", analysis::segment_table(summary));
  if (const std::optional<Headline> wall = wall_time_line(summary))
    document.add_remark(wall->sentence());
  document.add_remark("Each segment is one model and context. See one in full with --segment N.");
}

void add_overview(Document& document, const Summary& summary, Detail detail) {
  // Figures over several segments would mix models or settings.
  const bool is_one_segment = !summary.has_several_segments();
  document.add(List{setup_lines(summary)});
  add_findings(document, summary, detail);
  if (!is_one_segment) {
    add_segments(document, summary);
  } else if (std::vector<Headline> speeds = headlines(summary.totals); !speeds.empty()) {
    document.add(Section{"Speed"});
    document.add(Headlines{std::move(speeds)});
  }
  add_account(document, summary, detail);
  if (!is_one_segment && detail.is_for_screen) return add_host_work(document, summary, detail);
  if (!summary.totals.phases.empty()) add_section(document, "Phases", phase_table(summary));
  if (is_one_segment) {
    const double wall_ms = summary.wall_time ? summary.wall_time->total_ms : 0;
    for (const std::string& line :
         step_lines(summary.totals, wall_ms * detail.least_step_percent / 100))
      document.add_remark(line, Tone::kQuiet);
  }
  add_host_work(document, summary, detail);
  add_section(document, "GPU", gpu_table(summary));
  document.add_remark(builds_line(summary), Tone::kQuiet);
  if (!is_one_segment) return;
  add_ops(document, summary, detail);
  add_section(document, "Markers", marker_table(summary));
  if (!detail.is_for_screen) add_functions(document, summary);
}

Document report_document(const Summary& summary, const Options& options, Detail detail) {
  Document document{"lmprof report"};
  analysis::Table table = options.by ? schema::table_by(*options.by, summary) : analysis::Table();
  if (!table.rows.empty()) {
    document.add(std::move(table));
  } else if (summary.is_empty() || options.by) {
    document.add_remark(why_empty(summary, options.by.value_or("")));
    if (!options.by) add_functions(document, summary);
  } else {
    add_overview(document, summary, detail);
  }
  if (!summary.is_empty()) document.add(Section{});
  if (!options.by) {
    for (const std::string& line : resource_lines(summary)) document.add_remark(line);
    if (!summary.is_empty()) document.add_remark(unmeasured_line(summary), Tone::kQuiet);
  }
  for (const analysis::Gpu& gpu : summary.gpus) {
    if (options.by != "roofline") break;
    document.add_remark(
        "The memory of " + printable(gpu.name) +
            (gpu.peaks
                 ? " " + peak_text(gpu) + ". An op has a limit only where that is what bounds it."
                 : " has no known peak, so its ops have no limit."),
        Tone::kQuiet);
  }
  document.add_remark(
      options.by == "function" ? samples_line(summary) : timed_steps_line(summary.totals),
      Tone::kQuiet);
  for (const std::string& line : caveats(summary)) document.add_remark(line, Tone::kWarning);
  if (summary.recording.observed_anything)
    document.add_remark(loss_and_cost_line(summary.recording), Tone::kQuiet);
  return document;
}

}  // namespace

void write_text(std::ostream& out, const Summary& summary, const Options& options) {
  constexpr std::ptrdiff_t kScreenHeight = 40;
  const auto text_with = [&](Detail detail) {
    return plain_text_of(report_document(summary, options, detail), options.colour,
                         options.unicode);
  };
  const auto height_of = [](const std::string& text) { return std::ranges::count(text, '\n'); };
  // A table of `--by` is never shortened, nor is an overview that can't be made to fit.
  const std::string whole = text_with(kMostDetailFirst.front());
  if (!options.by && height_of(whole) > kScreenHeight &&
      height_of(text_with(kMostDetailFirst.back())) <= 2 * kScreenHeight) {
    for (const Detail detail : std::span(kMostDetailFirst).subspan(1)) {
      const std::string text = text_with(detail);
      if (height_of(text) > kScreenHeight) continue;
      out << text;
      return;
    }
  }
  out << whole;
}

void write_markdown(std::ostream& out, const Summary& summary, const Options& options) {
  out << markdown_of(report_document(summary, options, kFullDetail));
}

}  // namespace lmprof::report
