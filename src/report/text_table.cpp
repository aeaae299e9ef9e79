// Pads, shortens and wraps text by its width in terminal columns, which utf8proc supplies.
#include "report/text_table.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <sstream>

#include "report/wording.h"

namespace lmprof::report {
namespace {

// The widest that a column is padded to, so that one very long name doesn't stretch every row.
constexpr std::size_t kWidest = 48;
constexpr std::string_view kDots = "...";

struct Extent {
  std::size_t bytes = 0;
  std::size_t width = 0;
};

// The longest prefix of the text that fits in `max_width`. A combining mark has no width, so it
// stays with its letter. A byte that is not UTF-8 counts as one column.
Extent start_within(std::string_view text, std::size_t max_width) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  Extent start;
  while (start.bytes < text.size()) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(
        bytes + start.bytes, static_cast<utf8proc_ssize_t>(text.size() - start.bytes), &code);
    const std::size_t width = length > 0 ? utf8proc_charwidth(code) : 1;
    if (start.width + width > max_width) break;
    start.bytes += length > 0 ? length : 1;
    start.width += width;
  }
  return start;
}

// Cuts the middle out of a column's long cells. Cells stay whole if that would make different ones
// look alike, as with C++ templates that differ only in the middle.
void shorten_column(std::vector<TextRow>& rows, std::size_t column) {
  std::map<std::string, std::set<std::string>> meanings;
  const auto is_long = [&](const TextRow& row) {
    return column < row.size() && width_of(row[column]) > kWidest;
  };
  for (const TextRow& row : rows) {
    if (is_long(row)) meanings[without_middle(row[column], kWidest)].insert(row[column]);
  }
  for (TextRow& row : rows) {
    if (!is_long(row)) continue;
    std::string text = without_middle(row[column], kWidest);
    if (meanings[text].size() == 1) row[column] = std::move(text);
  }
}

}  // namespace

std::size_t width_of(std::string_view text) { return start_within(text, SIZE_MAX).width; }

std::vector<std::string> align_columns(const std::vector<TextRow>& rows,
                                       const std::vector<Align>& aligns) {
  std::vector<std::size_t> widths(aligns.size());
  for (const TextRow& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], std::min(width_of(row[column]), kWidest));
    }
  }
  std::vector<std::string> lines;
  for (const TextRow& row : rows) {
    std::string& line = lines.emplace_back();
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - std::min(widths[column], width_of(row[column])),
                                ' ');
      line += aligns[column] == Align::kLeft ? row[column] + padding : padding + row[column];
      line += "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return lines;
}

std::vector<std::string> align_columns(const analysis::Table& table) {
  std::vector<TextRow> rows(1);
  std::vector<Align> aligns;
  for (const analysis::Column& column : table.columns) {
    rows[0].push_back(column.title);
    aligns.push_back(column.kind == analysis::ColumnKind::kText ? Align::kLeft : Align::kRight);
  }
  for (const auto& cells : table.rows) {
    TextRow& row = rows.emplace_back();
    for (std::size_t column = 0; column < cells.size(); ++column)
      row.push_back(cell_text(cells[column], table.columns[column].kind));
  }
  for (std::size_t column = 0; column + 1 < aligns.size(); ++column) shorten_column(rows, column);
  return align_columns(rows, aligns);
}

std::string shortened(const std::string& text, std::size_t width) {
  if (width_of(text) <= width) return text;
  const Extent kept = start_within(text, width - std::min(width, kDots.size()));
  return text.substr(0, kept.bytes).append(kDots);
}

std::string without_middle(const std::string& text, std::size_t width) {
  const std::size_t whole = width_of(text);
  if (whole <= width) return text;
  // Where the cut would split a wide character, the end keeps it and the start gets less room.
  const Extent before_end = start_within(text, whole - width / 3);
  const std::size_t end_width = whole - before_end.width;
  return shortened(text, width - end_width) + text.substr(before_end.bytes);
}

std::string wrap(const std::string& text, std::size_t width) {
  std::istringstream words(text);
  std::string result;
  std::size_t used = 0;
  for (std::string word; words >> word;) {
    if (used > 0 && used + 1 + width_of(word) > width) {
      result += "\n ";
      used = 1;
    }
    result += used > 0 ? " " + word : word;
    used += width_of(word) + (used > 0 ? 1 : 0);
  }
  return result;
}

}  // namespace lmprof::report
