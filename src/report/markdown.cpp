// The report for an issue or a pull request.
#include "analysis/overview.h"
#include "analysis/tables.h"
#include "report/markdown_syntax.h"
#include "report/report.h"
#include "report/sentences/caveats.h"
#include "report/sentences/resources.h"
#include "report/sentences/results.h"
#include "report/sentences/setup.h"
#include "report/wording.h"

namespace lmprof::report {
namespace {

using analysis::ColumnKind;

analysis::Table op_table(const analysis::Totals& totals) {
  constexpr std::size_t kMost = 8;
  analysis::Table table{{{"phase", "Phase"},
                         {"op", "Op"},
                         {"backend", "Back end"},
                         {"total_ms", "Total ms", ColumnKind::kMilliseconds},
                         {"ms_per_token", "ms/token", ColumnKind::kMilliseconds},
                         {"percent", "Of phase", ColumnKind::kPercent}}};
  for (const analysis::TopOps& group : analysis::top_ops(totals, kMost)) {
    for (const analysis::OpTotal& op : group.ops) {
      table.rows.push_back({phase_text(group.phase), op.op, op.backend, op.total_ms,
                            analysis::cell(op.ms_per_token), analysis::cell(op.percent)});
    }
  }
  return table;
}

void write_overview(std::ostream& out, const analysis::Summary& summary) {
  for (const std::string& line : setup_lines(summary)) out << "- " << markdown_text(line) << '\n';
  out << '\n';
  if (!summary.findings.empty()) out << "### Findings\n\n";
  for (const analysis::Finding& finding : summary.findings) {
    out << "**" << markdown_text(finding_heading(finding, summary)) << "**  \n"
        << markdown_text(printable(finding.message + " " + finding.advice)) << "\n\n";
  }
  if (summary.has_several_segments()) {
    out << "### Segments\n\n";
    write_markdown_table(out, analysis::segment_table(summary));
  } else if (const std::vector<Headline> lines = headlines(summary.totals); !lines.empty()) {
    out << "### Speed\n\n";
    for (const Headline& line : lines) {
      out << "- " << line.label << ": **" << markdown_text(line.value) << "** ("
          << markdown_text(line.detail) << ")\n";
    }
    out << '\n';
  }
  if (!summary.totals.phases.empty()) {
    out << "### Phases\n\n";
    write_markdown_table(out, analysis::phase_table(summary));
  }
  if (const analysis::Table gpu = gpu_table(summary); !gpu.rows.empty()) {
    out << "### GPU\n\n";
    write_markdown_table(out, gpu);
  }
  if (const std::string builds = builds_line(summary); !builds.empty())
    out << markdown_text(builds) << "\n\n";
  if (summary.has_several_segments()) return;
  for (const Headline& line : step_lines(summary.totals)) {
    out << "In " << markdown_text(line.label) << " (ms): " << markdown_text(line.value) << "\n\n";
  }
  if (const analysis::Table ops = op_table(summary.totals); !ops.rows.empty()) {
    out << "### Top ops\n\n";
    write_markdown_table(out, ops);
  }
  if (const analysis::Table markers = marker_table(summary); !markers.rows.empty()) {
    out << "### Markers\n\n";
    write_markdown_table(out, markers);
  }
}

}  // namespace

void write_markdown(std::ostream& out, const analysis::Summary& summary, const Options& options) {
  out << "## lmprof report\n\n";
  const analysis::Table table =
      options.by ? analysis::table_by(*options.by, summary) : analysis::Table();
  if (table.rows.empty() && (summary.is_empty() || options.by)) {
    out << why_empty(summary, options.by.value_or("")) << "\n\n";
  } else if (options.by) {
    write_markdown_table(out, table);
  } else {
    write_overview(out, summary);
  }
  if (!options.by) {
    for (const std::string& line : resource_lines(summary)) out << markdown_text(line) << "\n\n";
  }
  if (const std::string line = timed_steps_line(summary.totals); !line.empty())
    out << markdown_text(line) << "\n\n";
  for (const std::string& line : caveats(summary)) out << "> " << markdown_text(line) << "\n\n";
  if (summary.recording.observed_anything) {
    out << markdown_text(loss_and_cost_line(summary.recording)) << '\n';
  }
}

}  // namespace lmprof::report
