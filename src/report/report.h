// The output formats of `lmprof report`.
#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/summary.h"
#include "analysis/token_timeline.h"

namespace lmprof::report {

struct Options {
  std::optional<std::string> by;  // `--by`: the table to write in place of the overview
  bool colour = false;
  bool unicode = true;
  // Only for the HTML page.
  std::string filters;  // the filter flags, since the page's reader can't see the command line
  std::vector<analysis::TokenTimeline> timelines;
};

void write_text(std::ostream& out, const analysis::Summary& summary, const Options& options);
void write_markdown(std::ostream& out, const analysis::Summary& summary, const Options& options);
void write_json(std::ostream& out, const analysis::Summary& summary, const Options& options);
void write_csv(std::ostream& out, const analysis::Summary& summary, const Options& options);
void write_html(std::ostream& out, const analysis::Summary& summary, const Options& options);

std::vector<std::string> format_names();
void write_report(std::ostream& out, std::string_view format, const analysis::Summary& summary,
                  const Options& options);

}  // namespace lmprof::report
