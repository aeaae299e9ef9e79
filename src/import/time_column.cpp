// Picks a power log's best column of times, and converts its cells to seconds since the run began.
#include "import/time_column.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "import/errors.h"
#include "import/log_times.h"
#include "import/power_values.h"
#include "import/text_file.h"

namespace lmprof::import {
namespace {

constexpr Unit kSeconds{Dimension::kTime, 1};

// How a column gives its times, from the most to the least preferred.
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
  const std::optional<long double> number = value_of(cell, kSeconds, '.');
  if (!number) return Form::kNone;
  const bool is_time = column.unit ? column.measures(Dimension::kTime)
                                   : is_elapsed(column) || contains(lowered(column.name), "time");
  // A serial number or a count of bytes may be as large as a Unix time, but is not near the run's.
  constexpr double kYearS = 365 * 86400;
  const std::optional<double> time = from_unix_time(*number, run);
  if (time && (is_time || (!column.unit && std::abs(*time) < kYearS))) return Form::kSince1970;
  return is_time ? Form::kFromZero : Form::kNone;
}

// A spreadsheet counts days since 1899, and saves only as many digits as it shows.
bool holds_day_numbers(const Column& column, const Run& run) {
  constexpr double kDaysUntil1970 = 25569;
  const double today = kDaysUntil1970 + static_cast<double>(run.start_unix_ns) / 86400e9;
  const long day = std::strtol(column.first_value.c_str(), nullptr, 10);
  return !column.unit && std::abs(static_cast<double>(day) - today) < 3;
}

// Reads --power-start, which a log needs if its times count from zero.
double read_start(const PowerOptions& options, const Run& run) {
  if (!options.start)
    refuse("its times count from its own start. Say when that was, as in --power-start '{}'.",
           format_time(0, run));
  if (const std::optional<double> start = parse_any_time(*options.start, run)) return *start;
  refuse("--power-start {} is no time. Give it as ISO 8601, or in seconds since 1970.",
         *options.start);
}

}  // namespace

TimeColumn::TimeColumn(const Columns& columns, const PowerOptions& options, const Run& run)
    : run_(&run) {
  choose(columns);
  const Form form = date_ != nullptr ? Form::kDated : form_of(*column_, run);
  if (form == Form::kFromZero && holds_day_numbers(*column_, run))
    refuse(
        "{} holds a spreadsheet's day numbers. Format them as dates with seconds, or use the "
        "meter's own file.",
        column_->title());
  // With --power-start, a time of day that begins in the day's first minute is a stopwatch's.
  const bool is_stopwatch = form == Form::kTimeOfDay && options.start &&
                            parse_duration(column_->first_value).value_or(60) < 60;
  if (form == Form::kFromZero || is_stopwatch) start_ = read_start(options, run);
  if (column_->measures(Dimension::kTime)) unit_ = *column_->unit;
  decimal_mark_ = choose_decimal_mark(*column_, unit_, columns);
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
    refuse(
        "no column holds a time that can be read; the first starts with \"{}\". Save times with "
        "their seconds, as ISO 8601 or since 1970.",
        columns[0].first_value);
}

double TimeColumn::seconds_in(std::size_t row, const Cells& cells) const {
  const std::string& cell = cells[column_->index];
  if (start_) {
    if (const auto seconds = parse_duration(cell)) return *start_ + *seconds;
    if (const auto seconds = value_of(cell, unit_, decimal_mark_)) {
      constexpr double kLongestLogS = 1e10;
      if (std::abs(*seconds) > kLongestLogS)
        refuse_cell(row, cell, "a time that no log lasts. Correct it, or delete the row.");
      return *start_ + static_cast<double>(*seconds);
    }
  } else {
    const std::string dated = date_ != nullptr ? cells[date_->index] + " " + cell : cell;
    if (const auto seconds = parse_wall_time(dated, *run_)) return *seconds;
    // A Unix time's size gives its unit, so the column's unit is not needed.
    const long double count = value_of(cell, kSeconds, decimal_mark_).value_or(0);
    if (const auto seconds = from_unix_time(count, *run_)) {
      // A spreadsheet shows 1786587940.67 as 1.79E+09, and saves it so.
      if (cell.find_first_of("eE") != std::string::npos && cell.size() < 15)
        refuse_cell(row, cell, "a time that has lost its digits. Use the meter's own file.");
      return *seconds;
    }
  }
  refuse_cell(row, cell,
              "which is no time. Save times with their seconds, as ISO 8601 or since 1970.");
}

void TimeColumn::check_unit(const Samples& samples) const {
  if (!start_ || column_->unit || kind_of(column_->first_value) == CellKind::kClock ||
      samples.empty())
    return;
  // Milliseconds read as seconds would give a very slow meter, or a log that far outlasts the run.
  constexpr double kSlowStepS = 5;
  constexpr double kLongLogS = 3600;
  const double span = std::abs(samples.back().first - samples.front().first);
  const double step = usual_step(samples);
  if (step < kSlowStepS && (step < 0.1 || span < std::max(kLongLogS, 100 * run_->seconds))) return;
  refuse(
      "{} names no unit, and in seconds the log would last {} s. Add the unit to the header, as in "
      "\"{} (ms)\".",
      column_->title(), std::llround(span), column_->name);
}

}  // namespace lmprof::import
