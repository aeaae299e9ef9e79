// The report for an issue or a pull request.
#include "report/report.h"
#include "report/resources.h"
#include "report/wording.h"

namespace lmprof::report {
namespace {

using analysis::ColumnKind;

std::string escaped(const std::string& text) {
  std::string result;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const auto is_word = [&](std::size_t at) {
      return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
    };
    // An underscore inside a word means nothing to Markdown, and op names are full of them.
    const bool is_special =
        text[index] == '_'
            ? !is_word(index - 1) || !is_word(index + 1)
            : std::string_view("\\`*[]<>|&~$").find(text[index]) != std::string::npos;
    if (is_special) result += '\\';
    result += text[index];
  }
  return result;
}

void write_table(std::ostream& out, const analysis::Table& whole) {
  const analysis::Table table = without_idle_columns(whole);
  for (const analysis::Column& column : table.columns) out << "| " << column.title << ' ';
  out << "|\n";
  for (const auto& column : table.columns)
    out << (column.kind == ColumnKind::kText ? "|---" : "|--:");
  out << "|\n";
  for (const auto& row : table.rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      out << "| " << escaped(cell_text(row[column], table.columns[column].kind)) << ' ';
    }
    out << "|\n";
  }
  out << '\n';
}

analysis::Table op_table(const analysis::Totals& totals) {
  constexpr std::size_t kMost = 8;
  analysis::Table table{{{"phase", "Phase"},
                         {"op", "Op"},
                         {"backend", "Back end"},
                         {"total_ms", "Total ms", ColumnKind::kMilliseconds},
                         {"ms_per_token", "ms/token", ColumnKind::kMilliseconds},
                         {"percent", "Of phase", ColumnKind::kPercent}}};
  const auto known = [](std::optional<double> value) {
    return value ? analysis::Value(*value) : analysis::Value();
  };
  for (const TopOps& group : top_ops(totals, kMost)) {
    for (const analysis::OpTotal& op : group.ops) {
      table.rows.push_back(
          {group.phase, op.op, op.backend, op.total_ms, known(op.ms_per_token), known(op.percent)});
    }
  }
  return table;
}

void write_overview(std::ostream& out, const analysis::Summary& summary) {
  for (const std::string& line : setup_lines(summary)) out << "- " << escaped(line) << '\n';
  out << '\n';
  if (!summary.findings.empty()) out << "### Findings\n\n";
  for (const analysis::Finding& finding : summary.findings) {
    out << "**" << escaped(finding_heading(finding, summary)) << "**  \n"
        << escaped(printable(finding.message + " " + finding.advice)) << "\n\n";
  }
  if (summary.has_several_segments()) {
    out << "### Segments\n\n";
    write_table(out, analysis::segment_table(summary));
  } else if (const std::vector<Headline> lines = headlines(summary.totals); !lines.empty()) {
    out << "### Speed\n\n";
    for (const Headline& line : lines) {
      out << "- " << line.label << ": **" << escaped(line.value) << "** (" << escaped(line.detail)
          << ")\n";
    }
    out << '\n';
  }
  if (!summary.totals.phases.empty()) {
    out << "### Phases\n\n";
    write_table(out, analysis::table_by("phase", summary));
  }
  if (const analysis::Table gpu = gpu_table(summary); !gpu.rows.empty()) {
    out << "### GPU\n\n";
    write_table(out, gpu);
  }
  if (const std::string builds = builds_line(summary); !builds.empty())
    out << escaped(builds) << "\n\n";
  if (summary.has_several_segments()) return;
  for (const Headline& line : step_lines(summary.totals)) {
    out << "In " << escaped(line.label) << " (ms): " << escaped(line.value) << "\n\n";
  }
  if (const analysis::Table ops = op_table(summary.totals); !ops.rows.empty()) {
    out << "### Top ops\n\n";
    write_table(out, ops);
  }
  if (const analysis::Table markers = marker_table(summary); !markers.rows.empty()) {
    out << "### Markers\n\n";
    write_table(out, markers);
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
    write_table(out, table);
  } else {
    write_overview(out, summary);
  }
  if (!options.by) {
    for (const std::string& line : resource_lines(summary)) out << escaped(line) << "\n\n";
  }
  for (const std::string& line : caveats(summary)) out << "> " << escaped(line) << "\n\n";
  if (summary.recording.observed_anything) {
    out << escaped(loss_and_cost_line(summary.recording)) << '\n';
  }
}

}  // namespace lmprof::report
