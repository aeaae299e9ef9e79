// Dates and times as meters and spreadsheets write them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "import/power_log.h"

namespace lmprof::import {

// In seconds since the run's start. Nothing if the text is no date with a time, and no time of day.
// Where day and month could be either way round, the run's own date decides.
std::optional<double> parse_wall_time(std::string_view text, const Run& run);

bool starts_with_date(std::string_view text, const Run& run);
// The seconds in h:mm:ss.
std::optional<double> parse_duration(std::string_view text);

// Since the run's start, for a count since 1970, in seconds or any thousandth of them. Nothing for
// a smaller number.
std::optional<double> from_epoch(long double count, const Run& run);

// On the device's clock.
std::string format_time(double seconds, const Run& run);

}  // namespace lmprof::import
