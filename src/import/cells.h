// Reads one cell of a power log: what kind of thing it holds, and its number.
#pragma once

#include "import/units.h"

namespace lmprof::import {

// A quantity is a number with a unit. A clock is h:mm:ss, with or without a date.
enum class CellKind { kText, kNumber, kQuantity, kClock };
CellKind kind_of(std::string_view cell);

// Whether the cell is empty, or holds a meter's or a spreadsheet's word for "no reading".
bool is_missing(std::string_view cell);

struct NumberText {
  std::string_view digits;  // with their sign, decimal mark and thousands separators
  std::string_view unit;
};

// Gives nothing if the cell doesn't start with a number.
std::optional<NumberText> split_number(std::string_view cell);

// The decimal mark, if the digits leave no doubt: "1,5" and "1,234,567" do, and "1,234" doesn't.
std::optional<char> decimal_mark_of(std::string_view digits);

// The cell's value in watts, amperes, volts or seconds. The column's unit and decimal mark apply
// unless the cell shows its own. Gives nothing for text, or for a unit of another dimension.
std::optional<long double> value_of(std::string_view cell, Unit column_unit, char column_mark);

}  // namespace lmprof::import
