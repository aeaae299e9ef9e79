// Parses a power log's dates and times by normalising the text and trying known layouts with cctz.
#include "import/log_times.h"

#include <cctz/time_zone.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "import/text_file.h"

namespace lmprof::import {
namespace {

// The layouts, for cctz::parse. A date's punctuation is first reduced to hyphens.
constexpr std::array kDateLayouts = {"%E4Y-%m-%d", "%m-%d-%E4Y",   "%d-%m-%E4Y", "%m-%d-%y",
                                     "%d-%m-%y",   "%d-%b-%E4Y",   "%d-%b-%y",   "%b-%d-%E4Y",
                                     "%b-%d-%y",   "%a-%b-%d-%E4Y"};
// Some loggers add AM or PM to a 24-hour clock.
constexpr std::array kClockLayouts = {"%H:%M:%E*S", "%I:%M:%E*S %p", "%H:%M:%E*S %p"};
constexpr std::array kZoneLayouts = {"", " %Ez", " z", " utc", " gmt", " utc%Ez", " gmt%Ez"};

// Gives Unix time. Without a zone the text is in UTC, and without a date it is on 1 January 1970.
std::optional<long double> parse_as(const std::string& layout, const std::string& text) {
  // In a duration that counts seconds, releases of cctz after 2.3 drop the fraction.
  cctz::time_point<std::chrono::duration<long double, std::milli>> time;
  if (!cctz::parse(layout, text, cctz::utc_time_zone(), &time)) return std::nullopt;
  return time.time_since_epoch().count() / 1000;
}

double since_start(long double unix_seconds, const Run& run) {
  return static_cast<double>(unix_seconds - static_cast<long double>(run.start_unix_ns) / 1e9L);
}

struct DateAndClock {
  std::string date;
  std::string clock;
};

// Splits the text before the hour, and spells both parts as the layouts do.
DateAndClock split_at_clock(std::string_view text) {
  std::string date = lowered(trimmed(text));
  std::string clock;
  if (const std::size_t colon = date.find(':'); colon != std::string::npos) {
    const std::size_t hour = date.substr(0, colon).find_last_not_of(kDigits) + 1;
    clock = date.substr(hour);
    date.resize(hour);
  }
  // The `date` command writes the year last: "Fri Dec 25 15:54:52 UTC 2026".
  if (const std::size_t space = clock.find_last_not_of(kDigits);
      space != std::string::npos && clock[space] == ' ' && space + 5 == clock.size()) {
    date += clock.substr(space);
    clock.resize(space);
  }
  std::ranges::replace(clock, ',', '.');
  if (const std::size_t sign = clock.find_first_of("+-"); sign != std::string::npos) {
    // Go and JavaScript name the zone after its offset: "+0000 UTC".
    clock.resize(std::min(clock.find(' ', sign), clock.size()));
    // cctz wants two digits in an offset such as "GMT+9" or "+5:30".
    if (std::min(clock.find(':', sign), clock.size()) == sign + 2) clock.insert(sign + 1, "0");
  }

  date.erase(date.find_last_not_of(" t,_-") + 1);
  std::ranges::replace_if(
      date,
      [](char mark) {
        return contains(" ,./", {&mark, 1});
      },
      '-');
  const auto are_hyphens = [](char left, char right) { return left == '-' && right == '-'; };
  date.erase(std::unique(date.begin(), date.end(), are_hyphens), date.end());
  return {date, clock};
}

// The date's midnight in UTC, in seconds since the run's start. If several layouts fit, the date
// nearest to the run is taken.
std::optional<double> parse_date(const std::string& date, const Run& run) {
  std::optional<double> nearest;
  for (const char* layout : kDateLayouts) {
    const std::optional<long double> unix_time = parse_as(layout, date);
    if (!unix_time) continue;
    const double midnight = since_start(*unix_time, run);
    if (!nearest || std::abs(midnight) < std::abs(*nearest)) nearest = midnight;
  }
  return nearest;
}

// Seconds after midnight in UTC. A clock without a zone is in the recorded device's zone.
std::optional<double> parse_clock(const std::string& clock, const Run& run) {
  for (const std::string zone : kZoneLayouts) {
    for (const char* layout : kClockLayouts) {
      if (const std::optional<long double> seconds = parse_as(layout + zone, clock))
        return static_cast<double>(*seconds - (zone.empty() ? run.utc_offset_s : 0));
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<double> parse_wall_time(std::string_view text, const Run& run) {
  if (!contains(text, ":")) return std::nullopt;
  const auto [date, clock] = split_at_clock(text);
  const std::optional<double> time = parse_clock(clock, run);
  if (!time) return std::nullopt;
  if (date.empty()) {
    constexpr double kDayS = 86400;
    const double middle = run.seconds / 2;
    return middle + std::remainder(since_start(*time, run) - middle, kDayS);
  }
  const std::optional<double> midnight = parse_date(date, run);
  return midnight ? std::optional(*midnight + *time) : std::nullopt;
}

std::optional<double> from_unix_time(long double count, const Run& run) {
  if (count > 1e19L) return std::nullopt;
  while (count >= 1e11L) count /= 1000;
  return count >= 1e9L && count < 1e10L ? std::optional(since_start(count, run)) : std::nullopt;
}

std::optional<double> parse_any_time(const std::string& text, const Run& run) {
  const std::optional<double> time = parse_wall_time(text, run);
  return time ? time : from_unix_time(std::strtold(text.c_str(), nullptr), run);
}

bool starts_with_date(std::string_view text, const Run& run) {
  return parse_date(split_at_clock(text).date, run).has_value();
}

std::optional<double> parse_duration(std::string text) {
  // A stopwatch's hours go on past 23, so cctz reads only what follows them.
  int hours = 0;
  int length = 0;
  if (std::sscanf(text.c_str(), "%5d%n", &hours, &length) != 1) return std::nullopt;
  std::ranges::replace(text, ',', '.');
  const std::optional<long double> rest = parse_as(":%M:%E*S", text.substr(length));
  return rest ? std::optional(hours * 3600 + static_cast<double>(*rest)) : std::nullopt;
}

std::string format_time(double seconds, const Run& run) {
  const double local = static_cast<double>(run.start_unix_ns) / 1e9 + seconds +
                       static_cast<double>(run.utc_offset_s);
  constexpr double kYear10000 = 253402300800;
  if (!(std::abs(local) < kYear10000)) return "an impossible date";
  const std::chrono::sys_seconds time{std::chrono::seconds(static_cast<std::int64_t>(local))};
  return cctz::format("%Y-%m-%d %H:%M:%S", time, cctz::utc_time_zone());
}

}  // namespace lmprof::import
