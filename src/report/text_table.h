// Lines up cells in columns for a terminal.
#pragma once

#include <string>
#include <vector>

#include "analysis/tables.h"

namespace lmprof::report {

enum class Align { kLeft, kRight };

using TextRow = std::vector<std::string>;

// One line a row, without trailing spaces.
std::vector<std::string> line_up(const std::vector<TextRow>& rows,
                                 const std::vector<Align>& aligns);

// The titles, then the rows.
std::vector<std::string> line_up(const analysis::Table& table);

// Ends in "..." where it had to be cut.
std::string shortened(const std::string& text, std::size_t width);

// Breaks a sentence between words, and indents the lines after the first.
std::string wrap(const std::string& text, std::size_t width);

}  // namespace lmprof::report
