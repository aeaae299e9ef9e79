// Finds the table in a CSV file: its delimiter, and its header among any titles above it.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace lmprof::import {

using Cells = std::vector<std::string>;

class CsvTable {
 public:
  // Throws std::runtime_error if there are no rows of numbers. The text must outlive this.
  explicit CsvTable(std::string_view text);

  char delimiter() const { return delimiter_; }
  // Empty names where the file has no header.
  const Cells& names() const { return names_; }
  const Cells& first_row() const { return first_row_; }
  // Rows are numbered as a spreadsheet shows them, and have a cell for each name at least.
  void for_each_row(const std::function<void(std::size_t number, const Cells&)>& visit) const;

 private:
  std::string_view text_;
  char delimiter_ = ',';
  std::size_t first_number_ = 0;
  Cells names_;
  Cells first_row_;
};

}  // namespace lmprof::import
