// Finds the table in a CSV file: its delimiter, and its header among any titles above it.
#pragma once

#include "import/csv_rows.h"

namespace lmprof::import {

class CsvTable {
 public:
  // Throws std::runtime_error if there are no rows of numbers. The text must outlive this.
  explicit CsvTable(std::string_view text);

  char delimiter() const { return delimiter_; }
  // Empty names where the file has no header.
  const Cells& names() const { return names_; }
  // Without comments, footers, repeated headers and a last row that was cut. Rows are numbered as a
  // spreadsheet shows them, and have a cell for each name at least.
  void for_each_row(const std::function<void(std::size_t number, const Cells&)>& visit) const;

 private:
  using Rows = std::vector<Cells>;

  Rows choose_delimiter();
  bool is_like_data(const Cells& cells) const;
  Rows::const_iterator find_first_data(const Rows& rows) const;
  void read_header(const Rows& rows, Rows::const_iterator first, const Cells& typical);
  bool fit_to_names(std::size_t number, Cells& cells) const;

  std::string_view text_;
  char delimiter_ = ',';
  // What this column holds tells a row of data from any other.
  std::size_t key_column_ = 0;
  CellKind key_kind_ = CellKind::kNumber;
  std::size_t first_number_ = 0;
  Cells names_;
};

// Throws std::runtime_error.
[[noreturn]] void refuse_cell(std::size_t row, const std::string& cell, const std::string& cause);

}  // namespace lmprof::import
