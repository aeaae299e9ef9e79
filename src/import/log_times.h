// Reads dates and times as meters and spreadsheets write them. Unless noted, a time is in seconds
// since the run's start, and text that can't be read gives nothing.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "import/power_log.h"

namespace lmprof::import {

// Reads a time of day, with or without a date and a zone. Where the date is missing, or its day and
// month could be either way round, the reading nearest to the run is taken.
std::optional<double> parse_wall_time(std::string_view text, const Run& run);

// Reads a Unix time in seconds, milliseconds, microseconds or nanoseconds.
std::optional<double> from_unix_time(long double count, const Run& run);

// Reads a time of day or a Unix time.
std::optional<double> parse_any_time(const std::string& text, const Run& run);

bool starts_with_date(std::string_view text, const Run& run);

// The length of h:mm:ss in seconds.
std::optional<double> parse_duration(std::string text);

// Writes a time in the recorded device's zone.
std::string format_time(double seconds, const Run& run);

}  // namespace lmprof::import
