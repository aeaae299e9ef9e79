// Numbers and units as meters and spreadsheets write them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lmprof::import {

// What has accumulated is energy or charge, as in Wh and mAh.
enum class Dimension { kPower, kCurrent, kVoltage, kTime, kAccumulated };

struct Unit {
  Dimension dimension;
  double scale;  // to watts, amperes, volts or seconds
};

// In small letters. "mainPower_2" has "main", "power" and "2".
std::vector<std::string> words_of(std::string_view name);

// Of "mW", "Main Avg Power (mW)" and "total_mw" alike.
std::optional<Unit> unit_in(std::string_view name);

struct NumberText {
  std::string_view digits;  // with their sign and marks
  std::string_view unit;
};

// Nothing if the cell doesn't start with a number.
std::optional<NumberText> split_number(std::string_view cell);
// The decimal mark, if the digits leave no doubt: "1,5" and "1,234,567" do, and "1,234" doesn't.
std::optional<char> decimal_mark_of(std::string_view digits);
std::optional<long double> to_number(std::string_view digits, char decimal_mark);

}  // namespace lmprof::import
