#include "import/decimal_mark.h"

#include <cmath>
#include <set>

namespace lmprof::import {
namespace {

// Nothing if they disagree.
std::optional<char> mark_of_others(const Columns& all) {
  std::set<char> marks;
  for (const Column& column : all) {
    if (column.decimal_mark) marks.insert(*column.decimal_mark);
  }
  return marks.size() == 1 ? std::optional(*marks.begin()) : std::nullopt;
}

bool is_too_little_for_a_device(double value, Dimension dimension) {
  return std::abs(value) < (dimension == Dimension::kCurrent ? 0.01 : 0.1);
}

}  // namespace

char choose_decimal_mark(const Column& column, Unit unit, const Columns& all, char delimiter) {
  if (column.decimal_mark || column.doubtful.empty()) return column.decimal_mark.value_or('.');
  const char seen = column.doubtful[column.doubtful.find_first_of(".,")];
  // A file with commas between its cells has decimal points, and a device that draws a thousand
  // watts at times draws hundreds at others.
  if ((seen == '.' && delimiter == ',') || (unit.scale >= 1 && !column.has_whole_hundreds))
    return seen;
  // The other columns count only where the value's size says the same.
  const double as_decimal =
      static_cast<double>(to_number(column.doubtful, seen).value_or(0)) * unit.scale;
  const bool looks_grouped =
      column.has_whole_hundreds || (unit.dimension != Dimension::kTime &&
                                    is_too_little_for_a_device(as_decimal, unit.dimension));
  if (const std::optional<char> mark = mark_of_others(all);
      mark && (*mark != seen) == looks_grouped)
    return *mark;
  refuse_cell(column.doubtful_row, column.doubtful,
              "in which the mark may set off decimals or thousands. Give --power-decimal with the "
              "decimal mark.");
}

}  // namespace lmprof::import
