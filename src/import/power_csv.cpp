// A meter's log as a table.
#include <algorithm>
#include <array>
#include <stdexcept>

#include "import/log_times.h"
#include "import/power_columns.h"
#include "import/text_file.h"

namespace lmprof::import {
namespace {

[[noreturn]] void refuse(std::size_t row, const std::string& cell, const std::string& cause) {
  throw std::runtime_error("row " + std::to_string(row) + " holds \"" + cell + "\", " + cause);
}

// One number that leaves no doubt settles it for the file.
char choose_decimal_mark(const CsvTable& table, const Factor& power) {
  std::optional<char> mark;
  std::optional<std::pair<std::size_t, std::string>> doubtful;
  table.for_each_row([&](std::size_t row, const Cells& cells) {
    for (std::size_t step = 0; step < cells.size() && !mark; ++step) {
      const std::string& cell = cells[(power.column + step) % cells.size()];
      const std::optional<NumberText> number = split_number(cell);
      // A date with dots is no number.
      if (!number ||
          (step > 0 && (!number->unit.empty() || std::count(cell.begin(), cell.end(), '.') == 2)))
        continue;
      mark = decimal_mark_of(number->digits);
      if (step == 0 && !doubtful && number->digits.find_first_of(".,") != std::string_view::npos)
        doubtful = {row, cell};
    }
  });
  if (mark || !doubtful) return mark.value_or('.');
  const char seen = doubtful->second[doubtful->second.find_first_of(".,")];
  // No device here draws a thousand watts, and a file with commas between its cells has decimal
  // points.
  if (power.scale >= 1 || (seen == '.' && table.delimiter() == ',')) return seen;
  refuse(doubtful->first, doubtful->second,
         "in which the mark may set off decimals or thousands. Give --power-decimal with the "
         "decimal mark.");
}

class Reader {
 public:
  Reader(std::string_view text, const PowerOptions& options, const Run& run)
      : options_(&options),
        run_(&run),
        table_(text),
        time_(choose_time(table_, run)),
        factors_(choose_power(table_, time_, options)),
        decimal_mark_(options.decimal ? *options.decimal
                                      : choose_decimal_mark(table_, factors_[0])) {}

  PowerLog read() const {
    PowerLog log;
    for (const Factor& factor : factors_) {
      const std::string& name = table_.names()[factor.column];
      log.column += (log.column.empty() ? "" : " x ") +
                    (name.empty() ? title_of(table_, factor.column) : name);
    }
    table_.for_each_row([&](std::size_t row, const Cells& cells) {
      // A footer, or the header again.
      if (cells[time_.time].find_first_of("0123456789") == std::string::npos ||
          !std::any_of(factors_.begin(), factors_.end(),
                       [&](const Factor& factor) { return !is_left_out(cells[factor.column]); }))
        return;
      const double seconds = seconds_in(row, cells);
      double watts = 1;
      for (const Factor& factor : factors_) watts *= value_in(row, cells[factor.column], factor);
      log.watts.emplace_back(seconds, watts);
    });
    return log;
  }

 private:
  static bool is_left_out(const std::string& cell) {
    constexpr std::array kWords = {"", "-", "na", "n/a", "#n/a", "nan", "null"};
    return std::find(kWords.begin(), kWords.end(), lowered(cell)) != kWords.end();
  }

  double value_in(std::size_t row, const std::string& cell, const Factor& factor) const {
    const std::optional<NumberText> text = split_number(cell);
    const std::optional<long double> number =
        text ? to_number(text->digits, decimal_mark_of(text->digits).value_or(decimal_mark_))
             : std::nullopt;
    const std::optional<Unit> unit = text ? unit_in(text->unit) : std::nullopt;
    if (!number || (!text->unit.empty() && !unit))
      refuse(row, cell, "which is no number. Correct it, or delete the row.");
    return static_cast<double>(*number) * (unit ? unit->scale : factor.scale);
  }

  double seconds_in(std::size_t row, const Cells& cells) const {
    const std::string& cell = cells[time_.time];
    if (const auto seconds =
            parse_wall_time(time_.date ? cells[*time_.date] + " " + cell : cell, *run_))
      return *seconds;
    const std::optional<NumberText> text = split_number(cell);
    const std::optional<long double> number =
        text && text->unit.empty()
            ? to_number(text->digits, decimal_mark_of(text->digits).value_or(decimal_mark_))
            : std::nullopt;
    if (!number)
      refuse(row, cell,
             "which is no time. Save times with their seconds, as ISO 8601 or since 1970.");
    if (const auto seconds = from_epoch(*number, *run_)) {
      // A spreadsheet shows 1786587940.67 as 1.79E+09, and saves it so.
      if (cell.find_first_of("eE") != std::string::npos && cell.size() < 15)
        refuse(row, cell, "a time that has lost its digits. Use the meter's own file.");
      return *seconds;
    }
    const std::optional<Unit> unit = unit_in(table_.names()[time_.time]);
    return start() + static_cast<double>(*number) *
                         (unit && unit->dimension == Dimension::kTime ? unit->scale : 1);
  }

  double start() const {
    if (start_) return *start_;
    if (!options_->start) {
      throw std::runtime_error(
          "its times count from its own start. Say when that was, as in --power-start '" +
          format_time(0, *run_) + "'.");
    }
    start_ = parse_wall_time(*options_->start, *run_);
    if (!start_) start_ = from_epoch(std::strtold(options_->start->c_str(), nullptr), *run_);
    if (!start_)
      throw std::runtime_error("--power-start " + *options_->start +
                               " is no time. Give it as ISO 8601, or in seconds since 1970.");
    return *start_;
  }

  const PowerOptions* options_;
  const Run* run_;
  CsvTable table_;
  TimeColumns time_;
  std::vector<Factor> factors_;
  char decimal_mark_;
  mutable std::optional<double> start_;
};

}  // namespace

PowerLog read_power_csv(std::string_view text, const PowerOptions& options, const Run& run) {
  return Reader(text, options, run).read();
}

}  // namespace lmprof::import
