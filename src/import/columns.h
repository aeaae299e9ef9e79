// What each column of a power log holds, judged from all its rows.
#pragma once

#include <initializer_list>

#include "import/csv_table.h"

namespace lmprof::import {

struct Column {
  std::size_t index = 0;
  std::string name;
  std::vector<std::string> words;  // of the name
  std::string first_value;         // empty if the column holds more text than values
  std::optional<Unit> unit;        // from its cells, or else its name

  // A logger may write each column its own way, so each has its own decimal mark.
  std::optional<char> decimal_mark;
  std::string ambiguous_number;  // the first, such as "1,250", that doesn't show its decimal mark
  std::size_t ambiguous_row = 0;
  bool has_whole_hundreds = false;  // such as "980", which suggests that "1,250" is 1250

  // How messages refer to the column.
  std::string title() const;
  bool mentions(std::initializer_list<std::string_view> any_of) const;
  bool measures(Dimension dimension) const { return unit && unit->dimension == dimension; }
};

using Columns = std::vector<Column>;

// `decimal_mark` is --power-decimal.
Columns survey_columns(const CsvTable& table, std::optional<char> decimal_mark);

// The decimal mark for reading the column in `unit`. Throws std::runtime_error if it is ambiguous.
char choose_decimal_mark(const Column& column, Unit unit, const Columns& all);

}  // namespace lmprof::import
