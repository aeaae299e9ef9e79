// Chooses the rows to read in a log that gives each rail or GPU a row of its own, with a column of
// labels that says which.
#pragma once

#include "import/time_column.h"

namespace lmprof::import {

struct RowChoice {
  std::optional<std::size_t> label_column;  // no value if all rows are of one signal
  std::string label;
  std::optional<std::string> power_column;  // the part of --power-column that names a column

  bool takes(const Cells& cells) const { return !label_column || cells[*label_column] == label; }
};

// `request` is --power-column, which for such a log is LABEL or LABEL:COLUMN. Throws
// std::runtime_error if it names none of the labels.
RowChoice choose_rows(const CsvTable& table, const Columns& columns, const TimeColumn& time,
                      const std::optional<std::string>& request);

}  // namespace lmprof::import
