// Lines up cells in columns for a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/table.h"

namespace lmprof::report {

enum class Align { kLeft, kRight };

using TextRow = std::vector<std::string>;

// The terminal columns that UTF-8 text takes: two for a Chinese character, none for a combining
// mark. Every width in this file is in such columns.
std::size_t width_of(std::string_view text);

// Gives a line for each row, without trailing spaces.
std::vector<std::string> align_columns(const std::vector<TextRow>& rows,
                                       const std::vector<Align>& aligns);

// The titles, then the rows. A long cell loses its middle, unless it is the last of its row.
std::vector<std::string> align_columns(const analysis::Table& table);

// If the text is too wide, cuts its end off at a character boundary and appends "...".
std::string shortened(const std::string& text, std::size_t width);

// Cuts the middle instead, for paths and the names of templates, which often differ at their ends.
std::string without_middle(const std::string& text, std::size_t width);

// Breaks a sentence between words, and indents the lines after the first.
std::string wrap(const std::string& text, std::size_t width);

}  // namespace lmprof::report
