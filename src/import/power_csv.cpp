// A meter's log as a table.
#include <algorithm>
#include <cmath>

#include "import/decimal_mark.h"
#include "import/power_columns.h"
#include "import/power_values.h"

namespace lmprof::import {
namespace {

double value_in(std::size_t row, const std::string& cell, Unit usual, char decimal_mark) {
  const std::optional<NumberText> text = split_number(cell);
  const std::optional<long double> number =
      text ? to_number(text->digits, decimal_mark_of(text->digits).value_or(decimal_mark))
           : std::nullopt;
  const std::optional<Unit> unit = text && !text->unit.empty() ? unit_in(text->unit) : usual;
  if (!number || !unit || unit->dimension != usual.dimension)
    refuse_cell(row, cell, "which is no number. Correct it, or delete the row.");
  return static_cast<double>(*number) * unit->scale;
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
  const Columns columns = survey_columns(table);
  const TimeColumn time(columns, table.delimiter(), options, run);
  const RowChoice rows = choose_rows(table, columns, time, options.column);
  const std::vector<Factor> factors = choose_power(columns, time, rows, options.unit);
  std::string marks;
  for (const auto& [column, unit, is_ratio] : factors) {
    marks += options.decimal ? *options.decimal
                             : choose_decimal_mark(*column, unit, columns, table.delimiter());
  }

  PowerLog log{name_of(factors, columns, rows)};
  table.for_each_row([&](std::size_t row, const Cells& cells) {
    const auto is_missing = [&](const Factor& factor) {
      return is_left_out(cells[factor.column->index]);
    };
    if (!rows.takes(cells) || kind_of(cells[time.index()]) == CellKind::kText ||
        std::any_of(factors.begin(), factors.end(), is_missing))
      return;
    const double seconds = time.seconds_in(row, cells);
    double watts = 1;
    for (std::size_t place = 0; place < factors.size(); ++place) {
      const auto& [column, unit, is_ratio] = factors[place];
      const double value = value_in(row, cells[column->index], unit, marks[place]);
      if (is_ratio && std::abs(value) > 1)
        refuse_cell(row, cells[column->index],
                    "which is no power factor. If it is a percentage, put % in its header.");
      watts *= value;
    }
    log.watts.emplace_back(seconds, watts);
  });
  refuse_mixed_signals(log.watts, std::ranges::any_of(columns, [](const Column& column) {
                         return column.mentions({"name", "draw", "gpu"});
                       }));
  time.check_unit(log.watts);
  return log;
}

}  // namespace lmprof::import
