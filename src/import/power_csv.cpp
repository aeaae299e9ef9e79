// Reads a power log that is a table: chooses its time, its rows and its power, and makes samples.
#include <algorithm>
#include <cmath>

#include "import/errors.h"
#include "import/power_columns.h"
#include "import/power_values.h"

namespace lmprof::import {
namespace {

double read_factor(const Factor& factor, char decimal_mark, std::size_t row, const Cells& cells) {
  const std::string& cell = cells[factor.column->index];
  const std::optional<long double> exact = value_of(cell, factor.unit, decimal_mark);
  if (!exact) refuse_cell(row, cell, "which is no number. Correct it, or delete the row.");
  const auto value = static_cast<double>(*exact);
  if (factor.is_ratio && std::abs(value) > 1)
    refuse_cell(row, cell, "which is no power factor. If it is a percentage, put % in its header.");
  return value;
}

std::string name_of(const std::vector<Factor>& factors, const Columns& columns,
                    const RowChoice& rows) {
  std::string name;
  for (const Factor& factor : factors) {
    name += (name.empty() ? "" : " x ") +
            (factor.column->name.empty() ? factor.column->title() : factor.column->name);
  }
  if (rows.label_column) name += " of " + columns[*rows.label_column].name + " " + rows.label;
  return name;
}

}  // namespace

PowerLog read_power_csv(std::string_view text, const PowerOptions& options, const Run& run) {
  const CsvTable table(text);
  const Columns columns = survey_columns(table, options.decimal);
  const TimeColumn time(columns, options, run);
  const RowChoice rows = choose_rows(table, columns, time, options.column);
  const std::vector<Factor> factors = choose_power(columns, time, rows, options.unit);
  std::string marks;
  for (const Factor& factor : factors)
    marks += choose_decimal_mark(*factor.column, factor.unit, columns);

  PowerLog log{name_of(factors, columns, rows)};
  table.for_each_row([&](std::size_t row, const Cells& cells) {
    const auto has_no_reading = [&](const Factor& factor) {
      return is_missing(cells[factor.column->index]);
    };
    if (!rows.takes(cells) || kind_of(cells[time.index()]) == CellKind::kText ||
        std::ranges::any_of(factors, has_no_reading))
      return;
    const double seconds = time.seconds_in(row, cells);
    double watts = 1;
    for (std::size_t place = 0; place < factors.size(); ++place)
      watts *= read_factor(factors[place], marks[place], row, cells);
    log.watts.emplace_back(seconds, watts);
  });
  refuse_mixed_signals(log.watts, std::ranges::any_of(columns, [](const Column& column) {
                         return column.mentions({"name", "draw", "gpu"});
                       }));
  time.check_unit(log.watts);
  return log;
}

}  // namespace lmprof::import
