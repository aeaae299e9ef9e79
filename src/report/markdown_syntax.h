// Text and tables in Markdown.
#pragma once

#include <ostream>
#include <string>

#include "analysis/table.h"

namespace lmprof::report {

// With whatever Markdown would take for markup escaped.
std::string markdown_text(const std::string& text);
void write_markdown_table(std::ostream& out, const analysis::Table& whole);

}  // namespace lmprof::report
