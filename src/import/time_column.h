// Chooses a table's column of times, and reads it. All of it throws std::runtime_error rather than
// guess.
#pragma once

#include "import/columns.h"
#include "import/power_log.h"

namespace lmprof::import {

class TimeColumn {
 public:
  // The arguments must outlive this.
  TimeColumn(const Columns& columns, char delimiter, const PowerOptions& options, const Run& run);

  std::size_t index() const { return column_->index; }
  bool takes(const Column& column) const { return &column == column_ || &column == date_; }
  // Since the run's start.
  double seconds_in(std::size_t row, const Cells& cells) const;
  // Counts without a unit are read as seconds. This refuses them if that can't be right.
  void check_unit(const Samples& samples) const;

 private:
  void choose(const Columns& columns);
  double read_start(const PowerOptions& options) const;

  const Run* run_;
  const Column* column_ = nullptr;
  const Column* date_ = nullptr;  // where the date has a column of its own
  std::optional<double> start_;   // where the times count from the log's own start
  double scale_ = 1;
  char decimal_mark_ = '.';
};

}  // namespace lmprof::import
