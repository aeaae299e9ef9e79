// The report for a terminal. The overview fits one screen.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>

#include "analysis/overview.h"
#include "analysis/tables.h"
#include "report/report.h"
#include "report/sentences/caveats.h"
#include "report/sentences/resources.h"
#include "report/sentences/results.h"
#include "report/sentences/setup.h"
#include "report/text_table.h"
#include "report/wording.h"

namespace lmprof::report {
namespace {

constexpr std::size_t kWidth = 80;
constexpr std::ptrdiff_t kHeight = 40;
constexpr std::size_t kLongestOp = 32;
constexpr std::string_view kBold = "1";
constexpr std::string_view kDim = "2";
constexpr std::string_view kYellow = "33";
constexpr std::string_view kBoldYellow = "1;33";

// What the overview can give up in order to fit.
struct Detail {
  std::size_t findings_in_full;
  std::size_t ops_a_phase;
};
constexpr std::array<Detail, 5> kMostDetailFirst = {{{2, 4}, {2, 3}, {1, 4}, {1, 3}, {1, 2}}};

class TextReport {
 public:
  TextReport(std::ostream& out, const Options& options, Detail detail)
      : out_(&out), options_(&options), detail_(detail) {}

  void write(const analysis::Summary& summary) {
    const analysis::Table table =
        options_->by ? analysis::table_by(*options_->by, summary) : analysis::Table();
    if (!table.rows.empty()) {
      print_table(table);
    } else if (summary.is_empty() || options_->by) {
      print(why_empty(summary, options_->by.value_or("")));
    } else {
      print_overview(summary);
    }
    if (!summary.is_empty()) print("");
    if (!options_->by) {
      for (const std::string& line : resource_lines(summary)) print(wrap(line, kWidth));
      if (const std::string line = unmeasured_line(summary); !line.empty() && !summary.is_empty())
        print(wrap(line, kWidth), kDim);
    }
    if (const std::string line = timed_steps_line(summary.totals); !line.empty())
      print(wrap(line, kWidth), kDim);
    for (const std::string& line : caveats(summary)) print(wrap(line, kWidth), kYellow);
    if (summary.recording.observed_anything)
      print(wrap(loss_and_cost_line(summary.recording), kWidth), kDim);
  }

 private:
  void print(const std::string& line, std::string_view style = {}) {
    if (options_->colour && !style.empty()) {
      *out_ << "\x1b[" << style << 'm' << line << "\x1b[0m\n";
    } else {
      *out_ << line << '\n';
    }
  }

  void print_with_heading(const std::vector<std::string>& lines) {
    for (const std::string& line : lines) print(line, &line == lines.data() ? kBold : "");
  }

  void print_table(const analysis::Table& table) {
    print_with_heading(line_up(without_idle_columns(table)));
  }

  void print_overview(const analysis::Summary& summary) {
    for (const std::string& line : setup_lines(summary)) print(wrap(line, kWidth), kDim);
    print("");
    print_findings(summary);
    if (summary.has_several_segments()) {
      print_table(analysis::segment_table(summary));
      if (const std::optional<Headline> wall = wall_time_line(summary))
        print(fmt::format("{}: {}, {}.", wall->label, wall->value, wall->detail));
      print("Each segment is one model and context. See one in full with --segment N.");
      return;
    }
    std::vector<TextRow> rows;
    for (const Headline& line : headlines(summary.totals)) {
      rows.push_back({line.label, line.value, line.detail});
    }
    for (const auto& line : line_up(rows, {Align::kLeft, Align::kLeft, Align::kLeft})) {
      print(line, kBold);
    }
    if (!rows.empty()) print("");
    if (!summary.totals.phases.empty()) print_table(analysis::phase_table(summary));
    for (const Headline& line : step_lines(summary.totals)) {
      print(wrap(fmt::format("In {} (ms): {}", line.label, line.value), kWidth), kDim);
    }
    if (const analysis::Table gpu = gpu_table(summary); !gpu.rows.empty()) {
      if (!summary.totals.phases.empty()) print("");
      print_table(gpu);
    }
    if (const std::string builds = builds_line(summary); !builds.empty())
      print(wrap(builds, kWidth), kDim);
    print_ops(summary.totals);
    if (const analysis::Table markers = marker_table(summary); !markers.rows.empty()) {
      if (!summary.totals.is_empty()) print("");
      print_table(markers);
    }
  }

  // The dearest in full, so that the report stays short.
  void print_findings(const analysis::Summary& summary) {
    constexpr std::size_t kMost = 6;
    for (std::size_t place = 0; place < std::min(summary.findings.size(), kMost); ++place) {
      const analysis::Finding& finding = summary.findings[place];
      print(wrap(finding_heading(finding, summary), kWidth), kBoldYellow);
      if (place < detail_.findings_in_full)
        print("  " + wrap(printable(finding.message + " " + finding.advice), kWidth - 2));
    }
    if (summary.findings.size() > detail_.findings_in_full)
      print("--format md explains every finding.", kDim);
    if (!summary.findings.empty()) print("");
  }

  std::string bar(double percent, std::size_t cells) const {
    constexpr std::array<const char*, 8> kEighths = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    const auto eighths = static_cast<std::size_t>(
        std::lround(std::clamp(percent, 0.0, 100.0) / 100 * static_cast<double>(cells) * 8));
    if (!options_->unicode) return std::string((eighths + 4) / 8, '#');
    std::string text;
    for (std::size_t cell = 0; cell < eighths / 8; ++cell) text += "█";
    return text + kEighths[eighths % 8];
  }

  void print_ops(const analysis::Totals& totals) {
    const bool has_tokens =
        std::any_of(totals.ops.begin(), totals.ops.end(),
                    [](const analysis::OpTotal& op) { return op.ms_per_token.has_value(); });
    const bool has_phases = !totals.phases.empty();
    std::vector<TextRow> rows = {{"Top ops", "", "Back end", has_tokens ? "ms/token" : "Total ms",
                                  has_phases ? "Of phase" : "Of all"}};
    std::vector<double> percents;
    for (const analysis::TopOps& group :
         analysis::top_ops(totals, totals.phases.empty() ? 10 : detail_.ops_a_phase)) {
      for (const analysis::OpTotal& op : group.ops) {
        rows.push_back({&op == group.ops.data() ? phase_text(group.phase) : "",
                        shortened(printable(op.op), kLongestOp), printable(op.backend),
                        op.ms_per_token ? figure(*op.ms_per_token)
                                        : figure(op.total_ms) + (has_tokens ? " in all" : ""),
                        op.percent ? fmt::format("{:.1f}%", *op.percent) : "-"});
        percents.push_back(op.percent.value_or(0));
      }
    }
    if (rows.size() == 1) return;
    print("");
    std::vector<std::string> lines =
        line_up(rows, {Align::kLeft, Align::kLeft, Align::kLeft, Align::kRight, Align::kRight});
    constexpr std::size_t kLongestBar = 24;
    const std::size_t cells = std::min(kLongestBar, kWidth - std::min(kWidth, lines[0].size() + 2));
    for (std::size_t op = 0; op < percents.size(); ++op) {
      if (const std::string text = bar(percents[op], cells); !text.empty())
        lines[op + 1] += "  " + text;
    }
    print_with_heading(lines);
  }

  std::ostream* out_;
  const Options* options_;
  Detail detail_;
};

}  // namespace

void write_text(std::ostream& out, const analysis::Summary& summary, const Options& options) {
  // A table is as long as its rows. Nor is detail given up where that would not make it fit.
  if (!options.by) {
    for (const Detail detail : kMostDetailFirst) {
      std::ostringstream text;
      TextReport(text, options, detail).write(summary);
      if (std::ranges::count(text.str(), '\n') > kHeight) continue;
      out << text.str();
      return;
    }
  }
  TextReport(out, options, kMostDetailFirst.front()).write(summary);
}

}  // namespace lmprof::report
