#include "import/power_columns.h"

#include <algorithm>
#include <stdexcept>

#include "import/log_times.h"
#include "import/text_file.h"

namespace lmprof::import {
namespace {

using Columns = std::vector<std::size_t>;

Columns where(const Columns& columns, auto holds) {
  Columns found;
  std::copy_if(columns.begin(), columns.end(), std::back_inserter(found), holds);
  return found;
}

bool mentions(const CsvTable& table, std::size_t column, std::string_view word) {
  return lowered(table.names()[column]).find(word) != std::string::npos;
}

std::optional<Unit> unit_of(const CsvTable& table, std::size_t column) {
  const std::optional<NumberText> number = split_number(table.first_row()[column]);
  return number && !number->unit.empty() ? unit_in(number->unit) : unit_in(table.names()[column]);
}

std::string list_of(const CsvTable& table, const Columns& columns) {
  std::string list;
  for (const std::size_t column : columns)
    list += (list.empty() ? "" : ", ") + title_of(table, column);
  return list;
}

// Columns are never added, since one may contain another. A total wins, and so does Monsoon's main
// channel, and a mean wins over the extremes.
Columns narrowed(const CsvTable& table, Columns columns) {
  for (const char* word : {"total", "main", "avg"}) {
    const Columns fewer =
        where(columns, [&](std::size_t column) { return mentions(table, column, word); });
    if (!fewer.empty()) columns = fewer;
  }
  return columns;
}

Factor with_unit(const CsvTable& table, std::size_t column, const PowerOptions& options) {
  const std::optional<Unit> unit = options.unit ? unit_in(*options.unit) : unit_of(table, column);
  if (!unit || unit->dimension != Dimension::kPower) {
    throw std::runtime_error("the unit of " + title_of(table, column) +
                             " is ambiguous: nothing says that it is W or mW. Give --power-unit.");
  }
  return {column, unit->scale};
}

}  // namespace

std::string title_of(const CsvTable& table, std::size_t column) {
  return table.names()[column].empty() ? "column " + std::to_string(column + 1)
                                       : '"' + table.names()[column] + '"';
}

TimeColumns choose_time(const CsvTable& table, const Run& run) {
  const Cells& cells = table.first_row();
  const std::size_t count = table.names().size();
  for (std::size_t column = 0; column < count; ++column) {
    if (!parse_wall_time(cells[column], run)) continue;
    const bool follows_date = column > 0 && !cells[column - 1].empty() &&
                              parse_wall_time(cells[column - 1] + " " + cells[column], run);
    return {column, follows_date ? std::optional(column - 1) : std::nullopt};
  }
  std::optional<std::size_t> counting_from_zero;
  for (std::size_t column = 0; column < count; ++column) {
    const std::optional<NumberText> text = split_number(cells[column]);
    if (!text) continue;
    const std::optional<long double> number =
        to_number(text->digits, decimal_mark_of(text->digits).value_or('.'));
    const std::optional<Unit> unit = unit_in(table.names()[column]);
    const bool is_time =
        mentions(table, column, "time") || (unit && unit->dimension == Dimension::kTime);
    if (number && from_epoch(*number, run) && (is_time || !unit)) return {column};
    if (!counting_from_zero && is_time) counting_from_zero = column;
  }
  if (!counting_from_zero) {
    throw std::runtime_error("no column holds a time that can be read; the first starts with \"" +
                             cells[0] +
                             "\". Save times with their seconds, as ISO 8601 or since 1970.");
  }
  return {*counting_from_zero};
}

std::vector<Factor> choose_power(const CsvTable& table, const TimeColumns& time,
                                 const PowerOptions& options) {
  Columns all;
  for (std::size_t column = 0; column < table.names().size(); ++column) {
    if (column != time.time && column != time.date && split_number(table.first_row()[column]))
      all.push_back(column);
  }
  if (options.column) {
    const Columns named = where(all, [&](std::size_t column) {
      return lowered(table.names()[column]) == lowered(*options.column) ||
             std::to_string(column + 1) == *options.column;
    });
    if (named.empty())
      throw std::runtime_error("it has no column " + *options.column + ". It has " +
                               list_of(table, all) + ".");
    return {with_unit(table, named[0], options)};
  }

  const auto of = [&](Dimension dimension) {
    return narrowed(table, where(all, [&](std::size_t column) {
                      const std::optional<Unit> unit = unit_of(table, column);
                      return unit && unit->dimension == dimension;
                    }));
  };
  Columns candidates = of(Dimension::kPower);
  const Columns currents = of(Dimension::kCurrent);
  const Columns voltages = of(Dimension::kVoltage);
  if (candidates.empty() && currents.size() == 1 && voltages.size() == 1) {
    return {{currents[0], unit_of(table, currents[0])->scale},
            {voltages[0], unit_of(table, voltages[0])->scale}};
  }
  if (candidates.empty())
    candidates = narrowed(
        table, where(all, [&](std::size_t column) { return mentions(table, column, "power"); }));
  if (candidates.empty()) candidates = all;
  if (candidates.size() != 1) {
    throw std::runtime_error("it is not clear which column is the power. Choose one of " +
                             list_of(table, candidates) + " with --power-column.");
  }
  return {with_unit(table, candidates[0], options)};
}

}  // namespace lmprof::import
