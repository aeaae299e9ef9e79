// Scans a power log's rows to find each column's unit and decimal mark.
#include "import/columns.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "import/errors.h"
#include "import/text_file.h"

namespace lmprof::import {
namespace {

void note_decimal_mark(Column& column, std::size_t row, const std::string& cell) {
  const bool is_dotted_date =
      std::ranges::count(cell, '.') == 2 && cell.size() - cell.rfind('.') != 4;
  const std::optional<NumberText> number = split_number(cell);
  if (!number || is_dotted_date) return;
  column.decimal_mark = decimal_mark_of(number->digits);
  if (column.decimal_mark) return;
  const std::size_t mark = number->digits.find_first_of(".,");
  if (mark == std::string_view::npos) {
    column.has_whole_hundreds = column.has_whole_hundreds || number->digits.size() >= 3;
  } else if (column.ambiguous_number.empty()) {
    column.ambiguous_number = number->digits;
    column.ambiguous_row = row;
  }
}

std::optional<Unit> unit_of(const Column& column) {
  if (kind_of(column.first_value) == CellKind::kQuantity)
    return unit_in(split_number(column.first_value)->unit);
  // In "Power A", the A names a channel and not amperes.
  const bool is_channel = column.mentions({"power"}) && column.words.back() == "a" &&
                          column.name.find_first_of("([") == std::string::npos;
  return is_channel ? std::nullopt : unit_in(column.name);
}

}  // namespace

std::string Column::title() const {
  return name.empty() ? fmt::format("column {}", index + 1) : '"' + name + '"';
}

bool Column::mentions(std::initializer_list<std::string_view> any_of) const {
  return std::ranges::find_first_of(words, any_of) != words.end();
}

Columns survey_columns(const CsvTable& table, std::optional<char> decimal_mark) {
  Columns columns;
  for (const std::string& name : table.names())
    columns.push_back({columns.size(), name, words_of(name), {}, {}, decimal_mark});
  std::vector<std::ptrdiff_t> values_less_texts(columns.size());
  table.for_each_row([&](std::size_t row, const Cells& cells) {
    for (Column& column : columns) {
      const std::string& cell = cells[column.index];
      const CellKind kind = kind_of(cell);
      if (kind == CellKind::kText) {
        if (!is_missing(cell)) --values_less_texts[column.index];
        continue;
      }
      ++values_less_texts[column.index];
      if (column.first_value.empty()) column.first_value = cell;
      if (kind != CellKind::kClock && !column.decimal_mark) note_decimal_mark(column, row, cell);
    }
  });
  for (Column& column : columns) {
    const bool is_text = values_less_texts[column.index] < 0;
    if (is_text) column.first_value.clear();
    if (!is_text) column.unit = unit_of(column);
    // Where commas separate the cells, a point is a decimal point.
    if (!column.decimal_mark && table.delimiter() == ',' && contains(column.ambiguous_number, "."))
      column.decimal_mark = '.';
  }
  return columns;
}

char choose_decimal_mark(const Column& column, Unit unit, const Columns& all) {
  const std::string& number = column.ambiguous_number;
  if (column.decimal_mark || number.empty()) return column.decimal_mark.value_or('.');
  const char seen = number[number.find_first_of(".,")];
  // A device that reaches a thousand watts would also have readings in the hundreds.
  if (unit.scale >= 1 && !column.has_whole_hundreds) return seen;

  // Take the other columns' mark only if they agree, and the number's size supports it.
  std::set<char> marks;
  for (const Column& other : all) {
    if (other.decimal_mark) marks.insert(*other.decimal_mark);
  }
  const double least_plausible = unit.dimension == Dimension::kCurrent ? 0.01 : 0.1;
  const bool is_too_small = unit.dimension != Dimension::kTime &&
                            std::abs(value_of(number, unit, seen).value_or(0)) < least_plausible;
  const bool looks_like_thousands = column.has_whole_hundreds || is_too_small;
  if (marks.size() == 1 && marks.contains(seen) != looks_like_thousands) return *marks.begin();
  refuse_cell(column.ambiguous_row, number,
              "in which the mark may set off decimals or thousands. Give --power-decimal with the "
              "decimal mark.");
}

}  // namespace lmprof::import
