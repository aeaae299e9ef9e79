// Chooses a table's columns for time and power. Both throw std::runtime_error rather than guess.
#pragma once

#include "import/csv_table.h"
#include "import/log_numbers.h"
#include "import/power_log.h"

namespace lmprof::import {

struct TimeColumns {
  std::size_t time;
  std::optional<std::size_t> date;
};
TimeColumns choose_time(const CsvTable& table, const Run& run);

struct Factor {
  std::size_t column;
  double scale;
};
// A column of power, or else one of current and one of voltage.
std::vector<Factor> choose_power(const CsvTable& table, const TimeColumns& time,
                                 const PowerOptions& options);

std::string title_of(const CsvTable& table, std::size_t column);

}  // namespace lmprof::import
