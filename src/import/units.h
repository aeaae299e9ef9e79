// Finds the unit in the name of a power log's column, or behind a number.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lmprof::import {

// kAccumulated is energy or charge, as in Wh and mAh. It is known so that it isn't taken for power.
enum class Dimension { kPower, kCurrent, kVoltage, kTime, kAccumulated };

struct Unit {
  Dimension dimension;
  double scale;  // to watts, amperes, volts or seconds
};

// Splits a name into lower-case words: "mainPower_2" gives "main", "power" and "2".
std::vector<std::string> words_of(std::string_view text);

// Finds milliwatts in "mW", "Main Avg Power (mW)" and "total_mw" alike. Gives nothing where the
// name may also scale the unit, as "(0.1 W)" and "mega watts" do.
std::optional<Unit> unit_in(std::string_view text);

}  // namespace lmprof::import
