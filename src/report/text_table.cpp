#include "report/text_table.h"

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "report/wording.h"

namespace lmprof::report {
namespace {

// One very long name should not push every other row apart.
constexpr std::size_t kWidest = 48;
constexpr std::string_view kDots = "...";

bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }

// The bytes of the first `count` characters.
std::size_t length_of_first(std::string_view text, std::size_t count) {
  for (std::size_t length = 0; length < text.size(); ++length) {
    if (starts_character(text[length]) && count-- == 0) return length;
  }
  return text.size();
}

// Cells stay whole where they would come out alike, as C++ templates do that differ in the middle.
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

std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, starts_character));
}

std::vector<std::string> line_up(const std::vector<TextRow>& rows,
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

std::vector<std::string> line_up(const analysis::Table& table) {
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
  return line_up(rows, aligns);
}

std::string shortened(const std::string& text, std::size_t width) {
  if (width_of(text) <= width) return text;
  return text.substr(0, length_of_first(text, width - std::min(width, kDots.size()))).append(kDots);
}

std::string without_middle(const std::string& text, std::size_t width) {
  const std::size_t whole = width_of(text);
  if (whole <= width) return text;
  const std::size_t at_end = width / 3;
  return shortened(text, width - at_end) + text.substr(length_of_first(text, whole - at_end));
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
