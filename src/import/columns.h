// What each column of a table holds, judged from all its rows.
#pragma once

#include <initializer_list>

#include "import/csv_table.h"
#include "import/log_numbers.h"

namespace lmprof::import {

struct Column {
  std::size_t index = 0;
  std::string name;
  std::vector<std::string> words;  // of the name
  std::string first_value;         // empty unless it holds more values than text
  std::optional<Unit> unit;        // from its cells, or else its name

  std::optional<char> decimal_mark;  // if one of its numbers leaves no doubt
  // The first number that does leave doubt, such as "1,250".
  std::string doubtful;
  std::size_t doubtful_row = 0;
  bool has_whole_hundreds = false;  // such as "980", beside which "1,250" may well be more

  std::string title() const;
  bool mentions(std::initializer_list<std::string_view> any_of) const;
  bool measures(Dimension dimension) const { return unit && unit->dimension == dimension; }
};

using Columns = std::vector<Column>;

Columns survey_columns(const CsvTable& table);

}  // namespace lmprof::import
