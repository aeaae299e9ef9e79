#include "import/time_column.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <stdexcept>

#include "import/decimal_mark.h"
#include "import/log_times.h"
#include "import/power_values.h"
#include "import/text_file.h"

namespace lmprof::import {
namespace {

// The best first.
enum class Form { kDated, kSince1970, kTimeOfDay, kFromZero, kNone };

bool is_elapsed(const Column& column) {
  return column.mentions({"elapsed", "duration", "runtime", "uptime", "relative"});
}

bool is_dated_by(const Column& date, const Column& time, const Run& run) {
  return !is_elapsed(time) && starts_with_date(date.first_value, run) &&
         parse_wall_time(date.first_value + " " + time.first_value, run);
}

Form form_of(const Column& column, const Run& run) {
  const std::string& cell = column.first_value;
  if (kind_of(cell) == CellKind::kClock) {
    if (is_elapsed(column) && parse_duration(cell)) return Form::kFromZero;
    if (!parse_wall_time(cell, run)) return Form::kNone;
    return starts_with_date(cell, run) ? Form::kDated : Form::kTimeOfDay;
  }
  const std::optional<NumberText> text = split_number(cell);
  const std::optional<long double> number =
      text ? to_number(text->digits, decimal_mark_of(text->digits).value_or('.')) : std::nullopt;
  if (!number) return Form::kNone;
  const bool is_time =
      column.unit ? column.measures(Dimension::kTime)
                  : is_elapsed(column) || lowered(column.name).find("time") != std::string::npos;
  if (from_epoch(*number, run) && (is_time || !column.unit)) {
    // A serial number or a count of bytes may be as large, but is not as near to the run.
    constexpr double kYearS = 365 * 86400;
    if (is_time || std::abs(*from_epoch(*number, run)) < kYearS) return Form::kSince1970;
  }
  return is_time ? Form::kFromZero : Form::kNone;
}

// A spreadsheet counts days since 1899, and saves only as many digits as it shows.
bool holds_day_numbers(const Column& column, const Run& run) {
  constexpr double kDaysUntil1970 = 25569;
  const double today = kDaysUntil1970 + static_cast<double>(run.start_unix_ns) / 86400e9;
  const long day = std::strtol(column.first_value.c_str(), nullptr, 10);
  return !column.unit && std::abs(static_cast<double>(day) - today) < 3;
}

}  // namespace

TimeColumn::TimeColumn(const Columns& columns, char delimiter, const PowerOptions& options,
                       const Run& run)
    : run_(&run) {
  choose(columns);
  const Form form = date_ != nullptr ? Form::kDated : form_of(*column_, run);
  if (form == Form::kFromZero && holds_day_numbers(*column_, run))
    throw std::runtime_error(column_->title() +
                             " holds a spreadsheet's day numbers. Format them as dates with "
                             "seconds, or use the meter's own file.");
  constexpr double kSoonS = 60;
  const bool is_stopwatch = form == Form::kTimeOfDay && options.start &&
                            parse_duration(column_->first_value).value_or(kSoonS) < kSoonS;
  if (form == Form::kFromZero || is_stopwatch) start_ = read_start(options);
  if (column_->measures(Dimension::kTime)) scale_ = column_->unit->scale;
  decimal_mark_ = options.decimal ? *options.decimal
                                  : choose_decimal_mark(*column_, {Dimension::kTime, scale_},
                                                        columns, delimiter);
}

void TimeColumn::choose(const Columns& columns) {
  Form best = Form::kNone;
  for (const Column& column : columns) {
    const Column* before = column.index > 0 ? &columns[column.index - 1] : nullptr;
    const bool follows_date = before != nullptr && is_dated_by(*before, column, *run_);
    const Form form = follows_date ? Form::kDated : form_of(column, *run_);
    if (form >= best) continue;
    best = form;
    column_ = &column;
    date_ = follows_date ? before : nullptr;
  }
  if (column_ == nullptr)
    throw std::runtime_error("no column holds a time that can be read; the first starts with \"" +
                             columns[0].first_value +
                             "\". Save times with their seconds, as ISO 8601 or since 1970.");
}

double TimeColumn::read_start(const PowerOptions& options) const {
  if (!options.start)
    throw std::runtime_error(
        "its times count from its own start. Say when that was, as in --power-start '" +
        format_time(0, *run_) + "'.");
  std::optional<double> start = parse_wall_time(*options.start, *run_);
  if (!start) start = from_epoch(std::strtold(options.start->c_str(), nullptr), *run_);
  if (!start)
    throw std::runtime_error("--power-start " + *options.start +
                             " is no time. Give it as ISO 8601, or in seconds since 1970.");
  return *start;
}

double TimeColumn::seconds_in(std::size_t row, const Cells& cells) const {
  const std::string& cell = cells[column_->index];
  if (start_) {
    if (const auto seconds = parse_duration(cell)) return *start_ + *seconds;
  } else if (const auto seconds = parse_wall_time(
                 date_ != nullptr ? cells[date_->index] + " " + cell : cell, *run_)) {
    return *seconds;
  }
  const std::optional<NumberText> text = split_number(cell);
  const std::optional<Unit> unit = text ? unit_in(text->unit) : std::nullopt;
  const std::optional<long double> number =
      text && (text->unit.empty() || (unit && unit->dimension == Dimension::kTime))
          ? to_number(text->digits, decimal_mark_of(text->digits).value_or(decimal_mark_))
          : std::nullopt;
  if (number && start_) {
    constexpr double kLongestLogS = 1e10;
    const long double elapsed = *number * (unit ? unit->scale : scale_);
    if (std::abs(elapsed) > kLongestLogS)
      refuse_cell(row, cell, "a time that no log lasts. Correct it, or delete the row.");
    return *start_ + static_cast<double>(elapsed);
  }
  const std::optional<double> seconds = number ? from_epoch(*number, *run_) : std::nullopt;
  if (!seconds)
    refuse_cell(row, cell,
                "which is no time. Save times with their seconds, as ISO 8601 or since 1970.");
  // A spreadsheet shows 1786587940.67 as 1.79E+09, and saves it so.
  if (cell.find_first_of("eE") != std::string::npos && cell.size() < 15)
    refuse_cell(row, cell, "a time that has lost its digits. Use the meter's own file.");
  return *seconds;
}

void TimeColumn::check_unit(const Samples& samples) const {
  if (!start_ || column_->unit || kind_of(column_->first_value) == CellKind::kClock ||
      samples.empty())
    return;
  // Thousandths, read as seconds, make a slow meter or a log that far outlasts the run.
  constexpr double kSlowStepS = 5;
  constexpr double kLongLogS = 3600;
  const double span = std::abs(samples.back().first - samples.front().first);
  const double step = usual_step(samples);
  if (step < kSlowStepS && (step < 0.1 || span < std::max(kLongLogS, 100 * run_->seconds))) return;
  throw std::runtime_error(column_->title() + " names no unit, and in seconds the log would last " +
                           std::to_string(std::llround(span)) +
                           " s. Add the unit to the header, as in \"" + column_->name + " (ms)\".");
}

}  // namespace lmprof::import
