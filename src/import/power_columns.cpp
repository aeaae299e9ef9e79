// Picks a log's power column, or its current and voltage columns, by their names and units.
#include "import/power_columns.h"

#include <algorithm>
#include <set>

#include "import/errors.h"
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

// The rail or channel that a column measures: "main" for "Main Avg Power (mW)", and "1" for "I1
// (mA)".
std::string subject_of(const Column& column) {
  static const std::set<std::string_view> kGenericWords = {
      "power",   "pwr",  "current", "voltage", "i",   "u",       "p",
      "bus",     "draw", "active",  "real",    "avg", "average", "mean",
      "instant", "max",  "minimum", "maximum", "peak"};
  std::string subject;
  for (const std::string& word : column.words) {
    const bool is_numbered = word.size() > 1 && word.find_first_of("iuvp") == 0 &&
                             word.find_first_not_of("0123456789", 1) == std::string::npos;
    if (!kGenericWords.contains(word) && !unit_in(word))
      subject += word.substr(is_numbered ? 1 : 0);
  }
  return subject;
}

bool is_power(const Column& column) {
  if (column.mentions({"limit", "cap", "factor", "apparent", "reactive"})) return false;
  if (column.unit) return column.measures(kPower);
  return column.mentions({"power", "pwr"}) && !column.first_value.empty() &&
         !column.mentions({"state", "mode", "va", "var"}) && !contains(column.name, "%");
}

// Keeps the best candidates. Columns are never added up, since one may include another. A total is
// preferred, then Monsoon's main channel. Among columns of one subject, a plain reading is
// preferred to its mean, and the mean to a minimum or maximum.
Choice narrowed(Choice columns) {
  const auto prefer = [&](auto holds) {
    if (Choice fewer = where(columns, holds); !fewer.empty()) columns = std::move(fewer);
  };
  for (const char* subject : {"total", "main"})
    prefer([&](const Column& column) { return subject_of(column) == subject; });
  if (std::ranges::all_of(columns, [&](const Column* column) {
        return subject_of(*column) == subject_of(*columns[0]);
      })) {
    prefer([](const Column& column) { return !is_extreme(column); });
    prefer([](const Column& column) { return !is_mean(column); });
  }
  return columns;
}

// The columns of power, and those of current whose subject has no column of power.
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
    // "Ibat" and "Vbat" count as one subject.
    return other == own || (own.starts_with('i') && other.find_first_of("uv") == 0 &&
                            own.substr(1) == other.substr(1));
  }));
  if (matches.empty() && voltages.size() == 1 && (own.empty() || subject_of(*voltages[0]).empty()))
    matches = voltages;
  if (matches.size() == 1) return *matches[0];
  if (voltages.empty())
    refuse("{} is a current, and no column gives its voltage. Add one, such as \"Voltage (V)\".",
           current.title());
  refuse(
      "{} is a current, and it is not clear which of {} is its voltage. Name the two alike, or add "
      "a column of power.",
      current.title(), list_of(voltages));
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
    refuse("it is not clear which of {} is the power factor. Keep one, or add a column of power.",
           list_of(found));
  if (found[0]->first_value.empty())
    refuse(
        "{} holds no numbers, so the real power is unknown. For direct current, delete that "
        "column.",
        found[0]->title());
  const bool is_percent = contains(found[0]->name, "%");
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
    refuse(
        "{} is not a power. Log watts, or current and voltage, and choose that column with "
        "--power-column.",
        column.title());
  if (!column.unit && column.mentions({"current"}) && !column.mentions({"power"}))
    refuse(
        "{} is a current. Name its unit and its voltage's in the header, as in \"Current (mA)\" "
        "and \"Voltage (V)\".",
        column.title());
  const std::optional<Unit> unit = given_unit ? unit_in(*given_unit) : column.unit;
  if (!unit || unit->dimension != kPower)
    refuse("the unit of {} is ambiguous: nothing says that it is W or mW. Give --power-unit.",
           column.title());
  return {{&column, *unit}};
}

}  // namespace

std::vector<Factor> choose_power(const Columns& columns, const TimeColumn& time,
                                 const RowChoice& rows, const std::optional<std::string>& unit) {
  // An empty column of power stays a candidate. If it is the total, dropping it would let one rail
  // pass for the whole device.
  Choice all;
  for (const Column& column : columns) {
    if (!time.takes(column) && column.index != rows.label_column &&
        (!column.first_value.empty() || column.measures(kPower) || is_power_factor(column)))
      all.push_back(&column);
  }
  if (all.empty()) refuse("it has no numbers beside its times. Check that it is the meter's log.");
  Choice chosen;
  if (rows.power_column) {
    chosen = where(all, [&](const Column& column) {
      return lowered(column.name) == lowered(*rows.power_column) ||
             std::to_string(column.index + 1) == *rows.power_column;
    });
    if (chosen.empty()) refuse("it has no column {}. It has {}.", *rows.power_column, list_of(all));
  } else {
    chosen = narrowed(sources_of_power(all));
    if (chosen.empty()) chosen = all;
    if (chosen.size() != 1)
      refuse("it is not clear which column is the power. Choose one of {} with --power-column{}.",
             list_of(chosen), rows.label_column ? " " + rows.label + ":COLUMN" : "");
  }
  if (chosen[0]->first_value.empty())
    refuse("{} holds no numbers. Choose another with --power-column.", chosen[0]->title());
  return factors_for(*chosen[0], all, unit);
}

}  // namespace lmprof::import
