#include "report/text_table.h"

#include <algorithm>
#include <sstream>

#include "report/wording.h"

namespace lmprof::report {
namespace {

std::size_t width_of(const std::string& text) {
  const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
  return static_cast<std::size_t>(std::count_if(text.begin(), text.end(), starts_character));
}

}  // namespace

std::vector<std::string> line_up(const std::vector<TextRow>& rows,
                                 const std::vector<Align>& aligns) {
  // One very long name should not push every other row apart.
  constexpr std::size_t kWidest = 48;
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
    for (std::size_t column = 0; column < cells.size(); ++column) {
      row.push_back(cell_text(cells[column], table.columns[column].kind));
    }
  }
  return line_up(rows, aligns);
}

std::string shortened(const std::string& text, std::size_t width) {
  if (width_of(text) <= width) return text;
  std::string start = text;
  while (width_of(start) + 3 > width) {
    while ((start.back() & 0xc0) == 0x80) start.pop_back();
    start.pop_back();
  }
  return start + "...";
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
