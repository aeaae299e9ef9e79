// Finds the table in a CSV file: its delimiter, and its header among any titles above it.
#pragma once

#include <functional>

#include "import/cells.h"

namespace lmprof::import {

using Cells = std::vector<std::string>;

class CsvTable {
 public:
  // Throws std::runtime_error if there are no rows of numbers. The text must outlive the table.
  explicit CsvTable(std::string_view text);

  char delimiter() const { return delimiter_; }
  // The names are empty where the file has no header.
  const Cells& names() const { return names_; }
  // Skips comments, footers, repeated headers and a last row that was cut. Rows are numbered as a
  // spreadsheet shows them, and have at least a cell for each name.
  void for_each_row(const std::function<void(std::size_t number, const Cells&)>& visit) const;

 private:
  using Rows = std::vector<Cells>;

  Rows choose_delimiter();
  Rows::const_iterator find_first_data(const Rows& rows, CellKind key_kind) const;
  void read_header(const Rows& rows, Rows::const_iterator first, const Cells& typical);
  bool fit_to_names(std::size_t number, Cells& cells) const;

  std::string_view text_;
  char delimiter_ = ',';
  std::size_t key_column_ = 0;  // a row is data if it has a value here; usually the time
  std::size_t first_data_row_ = 0;
  Cells names_;
};

}  // namespace lmprof::import
