// Chooses a power log's column of times, and reads it. Throws std::runtime_error where the times
// are unreadable or ambiguous.
#pragma once

#include "import/columns.h"
#include "import/power_log.h"

namespace lmprof::import {

class TimeColumn {
 public:
  // `columns` and `run` must outlive this object.
  TimeColumn(const Columns& columns, const PowerOptions& options, const Run& run);

  std::size_t index() const { return column_->index; }
  bool takes(const Column& column) const { return &column == column_ || &column == date_; }
  // The row's time, in seconds since the run's start.
  double seconds_in(std::size_t row, const Cells& cells) const;
  // Times without a unit are read as seconds. This refuses the log if the result is implausible.
  void check_unit(const Samples& samples) const;

 private:
  void choose(const Columns& columns);

  const Run* run_;
  const Column* column_ = nullptr;
  const Column* date_ = nullptr;  // set if the date has a column of its own
  std::optional<double> start_;   // --power-start, if the times count from zero
  Unit unit_{Dimension::kTime, 1};
  char decimal_mark_ = '.';
};

}  // namespace lmprof::import
