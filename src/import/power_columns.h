// Chooses the columns of a power log whose product is the power.
#pragma once

#include "import/row_labels.h"

namespace lmprof::import {

struct Factor {
  const Column* column;
  Unit unit;
  bool is_ratio = false;  // a power factor, which is at most 1
};

// Gives a column of power, or else those of current, voltage and any power factor. `unit` is
// --power-unit. Throws std::runtime_error if the choice or the unit is ambiguous.
std::vector<Factor> choose_power(const Columns& columns, const TimeColumn& time,
                                 const RowChoice& rows, const std::optional<std::string>& unit);

}  // namespace lmprof::import
