#include "import/columns.h"

#include <algorithm>

namespace lmprof::import {
namespace {

void note_marks(Column& column, std::size_t row, const std::string& cell) {
  const std::optional<NumberText> number = split_number(cell);
  // A date with dots is no number.
  if (!number || column.decimal_mark ||
      (std::count(cell.begin(), cell.end(), '.') == 2 && cell.size() - cell.rfind('.') != 4))
    return;
  column.decimal_mark = decimal_mark_of(number->digits);
  if (number->digits.find_first_of(".,") == std::string_view::npos) {
    column.has_whole_hundreds = column.has_whole_hundreds || number->digits.size() >= 3;
  } else if (column.doubtful.empty()) {
    column.doubtful = number->digits;
    column.doubtful_row = row;
  }
}

std::optional<Unit> unit_of(const Column& column) {
  if (kind_of(column.first_value) == CellKind::kQuantity)
    return unit_in(split_number(column.first_value)->unit);
  // "Power A" is a channel's name.
  const bool is_channel = column.mentions({"power"}) && column.words.back() == "a" &&
                          column.name.find_first_of("([") == std::string::npos;
  return is_channel ? std::nullopt : unit_in(column.name);
}

}  // namespace

std::string Column::title() const {
  return name.empty() ? "column " + std::to_string(index + 1) : '"' + name + '"';
}

bool Column::mentions(std::initializer_list<std::string_view> any_of) const {
  return std::find_first_of(words.begin(), words.end(), any_of.begin(), any_of.end()) !=
         words.end();
}

Columns survey_columns(const CsvTable& table) {
  Columns columns;
  for (const std::string& name : table.names())
    columns.push_back({columns.size(), name, words_of(name)});
  std::vector<std::ptrdiff_t> values_less_texts(columns.size());
  table.for_each_row([&](std::size_t row, const Cells& cells) {
    for (Column& column : columns) {
      const std::string& cell = cells[column.index];
      const CellKind kind = kind_of(cell);
      if (kind == CellKind::kText) {
        if (!is_left_out(cell)) --values_less_texts[column.index];
        continue;
      }
      ++values_less_texts[column.index];
      if (column.first_value.empty()) column.first_value = cell;
      if (kind != CellKind::kClock) note_marks(column, row, cell);
    }
  });
  for (Column& column : columns) {
    const bool is_text = values_less_texts[column.index] < 0;
    if (is_text) column.first_value.clear();
    if (!is_text) column.unit = unit_of(column);
  }
  return columns;
}

}  // namespace lmprof::import
