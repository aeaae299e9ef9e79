// Chooses a table's columns for power.
#pragma once

#include "import/row_labels.h"

namespace lmprof::import {

struct Factor {
  const Column* column;
  Unit unit;
  bool is_ratio = false;  // and so at most 1
};

// A column of power, or else those of current, voltage and any power factor. `unit` is
// --power-unit. Throws std::runtime_error rather than guess.
std::vector<Factor> choose_power(const Columns& columns, const TimeColumn& time,
                                 const RowChoice& rows, const std::optional<std::string>& unit);

}  // namespace lmprof::import
