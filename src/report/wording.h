// The sentences and figures that the reports for people have in common.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/summary.h"
#include "analysis/tables.h"

namespace lmprof::report {

// Names come from models and programs. This replaces control characters and broken UTF-8.
std::string printable(std::string_view text);

// Without the empty parts.
std::string join(const std::vector<std::string>& parts, std::string_view separator);

// Such as "1 run" or "2 runs".
std::string counted(std::uint64_t count, std::string_view noun);

// Three significant digits or more, and never a bare zero for something that took time.
std::string figure(double value);
std::string cell_text(const analysis::Value& value, analysis::ColumnKind kind);

// Without the columns that say nothing: empty, all zero, or the same segment throughout.
analysis::Table without_idle_columns(analysis::Table table);

// Engine and device, then model, then settings, as far as all segments agree. Then the GPUs.
std::vector<std::string> setup_lines(const analysis::Summary& summary);

// For an overview. Without rows, or empty, where there is nothing to say.
analysis::Table gpu_table(const analysis::Summary& summary);
analysis::Table marker_table(const analysis::Summary& summary);
std::string builds_line(const analysis::Summary& summary);

// Such as "at most 1.20 ms a token, 35% of the time".
std::string cost_text(const analysis::Finding& finding);

std::string finding_heading(const analysis::Finding& finding, const analysis::Summary& summary);

struct Headline {
  std::string label;
  std::string value;
  std::string detail;
};
std::vector<Headline> headlines(const analysis::Totals& totals);

// For each phase that has them, its name and its longest steps.
std::vector<Headline> step_lines(const analysis::Totals& totals);

// The ops to show for one phase, longest first.
struct TopOps {
  std::string phase;
  std::vector<analysis::OpTotal> ops;
};
std::vector<TopOps> top_ops(const analysis::Totals& totals, std::size_t most);

// What the reader must know before trusting the numbers: what is missing, estimated or lost.
std::vector<std::string> caveats(const analysis::Summary& summary);
std::string loss_and_cost_line(const analysis::RecordingFacts& recording);

// For a summary or a table with nothing in it.
std::string why_empty(const analysis::Summary& summary, std::string_view by);

}  // namespace lmprof::report
