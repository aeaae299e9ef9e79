#include "import/power_columns.h"

#include <algorithm>
#include <set>
#include <stdexcept>

#include "import/text_file.h"

namespace lmprof::import {
namespace {

using enum Dimension;
using Choice = std::vector<const Column*>;

Choice where(const Choice& columns, auto holds) {
  Choice found;
  for (const Column* column : columns) {
    if (holds(*column)) found.push_back(column);
  }
  return found;
}

std::string list_of(const Choice& columns) {
  std::string list;
  for (const Column* column : columns) list += (list.empty() ? "" : ", ") + column->title();
  return list;
}

bool is_mean(const Column& column) { return column.mentions({"avg", "average", "mean"}); }
bool is_extreme(const Column& column) {
  return column.mentions({"min", "max", "minimum", "maximum", "peak"});
}

// What is measured: "main" for "Main Avg Power (mW)", and "1" for "I1 (mA)".
std::string subject_of(const Column& column) {
  static const std::set<std::string_view> kOfAny = {
      "power",   "pwr",  "current", "voltage", "i",   "u",       "p",
      "bus",     "draw", "active",  "real",    "avg", "average", "mean",
      "instant", "max",  "minimum", "maximum", "peak"};
  std::string subject;
  for (const std::string& word : column.words) {
    const bool is_numbered = word.size() > 1 && word.find_first_of("iuvp") == 0 &&
                             word.find_first_not_of("0123456789", 1) == std::string::npos;
    if (!kOfAny.contains(word) && !unit_in(word)) subject += word.substr(is_numbered ? 1 : 0);
  }
  return subject;
}

bool is_power(const Column& column) {
  if (column.mentions({"limit", "cap", "factor", "apparent", "reactive"})) return false;
  if (column.unit) return column.measures(kPower);
  return column.mentions({"power", "pwr"}) && !column.first_value.empty() &&
         !column.mentions({"state", "mode", "va", "var"}) &&
         column.name.find('%') == std::string::npos;
}

// Columns are never added, since one may contain another. A total wins, and so does Monsoon's main
// channel. Of one subject, the plain reading wins over a mean, and that over the extremes.
Choice narrowed(Choice columns) {
  const auto prefer = [&](auto holds) {
    if (Choice fewer = where(columns, holds); !fewer.empty()) columns = std::move(fewer);
  };
  for (const char* subject : {"total", "main"})
    prefer([&](const Column& column) { return subject_of(column) == subject; });
  if (std::all_of(columns.begin(), columns.end(), [&](const Column* column) {
        return subject_of(*column) == subject_of(*columns[0]);
      })) {
    prefer([](const Column& column) { return !is_extreme(column); });
    prefer([](const Column& column) { return !is_mean(column); });
  }
  return columns;
}

// A current stands for a power that has no column of its own.
Choice sources_of_power(const Choice& all) {
  std::set<std::string> with_power;
  for (const Column* power : where(all, is_power)) with_power.insert(subject_of(*power));
  return where(all, [&](const Column& column) {
    const bool is_covered = with_power.contains("") || with_power.contains(subject_of(column));
    return is_power(column) || (column.measures(kCurrent) && !is_covered);
  });
}

const Column& voltage_for(const Column& current, const Choice& all) {
  const Choice voltages = where(all, [](const Column& column) {
    return column.measures(kVoltage) && !column.mentions({"shunt"});
  });
  const std::string own = subject_of(current);
  Choice matches = narrowed(where(voltages, [&](const Column& voltage) {
    const std::string other = subject_of(voltage);
    // As "Ibat" and "Vbat" are.
    return other == own || (own.starts_with('i') && other.find_first_of("uv") == 0 &&
                            own.substr(1) == other.substr(1));
  }));
  if (matches.empty() && voltages.size() == 1 && (own.empty() || subject_of(*voltages[0]).empty()))
    matches = voltages;
  if (matches.size() == 1) return *matches[0];
  throw std::runtime_error(
      current.title() + " is a current, and " +
      (voltages.empty() ? "no column gives its voltage. Add one, such as \"Voltage (V)\"."
                        : "it is not clear which of " + list_of(voltages) +
                              " is its voltage. Name the two alike, or add a column of power."));
}

bool is_power_factor(const Column& column) {
  return column.mentions({"pf", "powerfactor", "cos", "cosphi"}) ||
         (column.mentions({"factor"}) && column.mentions({"power", "pwr"}));
}

// On the mains, current times voltage is only the apparent power.
std::optional<Factor> power_factor_among(const Choice& all) {
  const Choice found = where(all, is_power_factor);
  if (found.empty()) return std::nullopt;
  if (found.size() > 1)
    throw std::runtime_error("it is not clear which of " + list_of(found) +
                             " is the power factor. Keep one, or add a column of power.");
  if (found[0]->first_value.empty())
    throw std::runtime_error(
        found[0]->title() +
        " holds no numbers, so the real power is unknown. For direct current, delete that column.");
  const bool is_percent = found[0]->name.find('%') != std::string::npos;
  return Factor{found[0], {kPower, is_percent ? 0.01 : 1}, true};
}

std::vector<Factor> factors_for(const Column& column, const Choice& all,
                                const std::optional<std::string>& given_unit) {
  if (column.measures(kCurrent)) {
    const Column& voltage = voltage_for(column, all);
    std::vector<Factor> factors = {{&column, *column.unit}, {&voltage, *voltage.unit}};
    if (const std::optional<Factor> ratio = power_factor_among(all)) factors.push_back(*ratio);
    return factors;
  }
  if (column.unit && !column.measures(kPower))
    throw std::runtime_error(column.title() +
                             " is not a power. Log watts, or current and voltage, and choose that "
                             "column with --power-column.");
  if (!column.unit && column.mentions({"current"}) && !column.mentions({"power"}))
    throw std::runtime_error(column.title() +
                             " is a current. Name its unit and its voltage's in the header, as in "
                             "\"Current (mA)\" and \"Voltage (V)\".");
  const std::optional<Unit> unit = given_unit ? unit_in(*given_unit) : column.unit;
  if (!unit || unit->dimension != kPower)
    throw std::runtime_error("the unit of " + column.title() +
                             " is ambiguous: nothing says that it is W or mW. Give --power-unit.");
  return {{&column, *unit}};
}

}  // namespace

std::vector<Factor> choose_power(const Columns& columns, const TimeColumn& time,
                                 const RowChoice& rows, const std::optional<std::string>& unit) {
  // An empty column of power counts too, lest a part be taken for the whole.
  Choice all;
  for (const Column& column : columns) {
    if (!time.takes(column) && column.index != rows.label_column &&
        (!column.first_value.empty() || column.measures(kPower) || is_power_factor(column)))
      all.push_back(&column);
  }
  if (all.empty())
    throw std::runtime_error(
        "it has no numbers beside its times. Check that it is the meter's log.");
  Choice chosen;
  if (rows.power_column) {
    chosen = where(all, [&](const Column& column) {
      return lowered(column.name) == lowered(*rows.power_column) ||
             std::to_string(column.index + 1) == *rows.power_column;
    });
    if (chosen.empty())
      throw std::runtime_error("it has no column " + *rows.power_column + ". It has " +
                               list_of(all) + ".");
  } else {
    chosen = narrowed(sources_of_power(all));
    if (chosen.empty()) chosen = all;
    if (chosen.size() != 1)
      throw std::runtime_error("it is not clear which column is the power. Choose one of " +
                               list_of(chosen) + " with --power-column" +
                               (rows.label_column ? " " + rows.label + ":COLUMN." : "."));
  }
  if (chosen[0]->first_value.empty())
    throw std::runtime_error(chosen[0]->title() +
                             " holds no numbers. Choose another with --power-column.");
  return factors_for(*chosen[0], all, unit);
}

}  // namespace lmprof::import
