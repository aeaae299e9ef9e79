#include "import/log_times.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <ctime>

#include "import/text_file.h"

namespace lmprof::import {
namespace {

constexpr double kDay = 86400;

double since_start(long double unix_seconds, const Run& run) {
  return static_cast<double>(unix_seconds - static_cast<long double>(run.start_unix_ns) / 1e9L);
}

// The start of that day, were it in UTC.
std::optional<double> midnight_of(int year, int month, int day, const Run& run) {
  if (std::min({year, month, day}) < 0 || month > 12 || day > 31 || year > 9999)
    return std::nullopt;
  const auto date = std::chrono::year(year < 100 ? 2000 + year : year) / month / day;
  if (!date.ok()) return std::nullopt;
  const auto days = std::chrono::sys_days(date).time_since_epoch().count();
  return since_start(static_cast<double>(days) * kDay, run);
}

std::optional<double> nearer(std::optional<double> left, std::optional<double> right) {
  return !left || (right && std::abs(*right) < std::abs(*left)) ? right : left;
}

// Takes the date off the front of the text.
std::optional<double> take_date(const char*& text, const Run& run) {
  std::array<int, 3> parts{};
  int length = 0;
  if (std::sscanf(text, "%4d%*1[-./]%2d%*1[-./]%4d%n", parts.data(), &parts[1], &parts[2],
                  &length) == 3) {
    text += length;
    const auto [first, second, third] = parts;
    if (first > 31) return midnight_of(first, second, third, run);
    return nearer(midnight_of(third, first, second, run), midnight_of(third, second, first, run));
  }
  std::tm date{};
  for (const char* format : {"%d-%b-%Y", "%d %b %Y", "%b %d, %Y", "%b %d %Y"}) {
    const char* rest = strptime(text, format, &date);
    if (rest == nullptr) continue;
    text = rest;
    return midnight_of(date.tm_year + 1900, date.tm_mon + 1, date.tm_mday, run);
  }
  return std::nullopt;
}

// In small letters, and with the parts of `date`'s "Fri Dec 25 15:54:52 UTC 2026" in the usual
// order.
std::string normalized(std::string_view text) {
  std::string lower = lowered(trimmed(text));
  std::tm unused{};
  const char* rest = strptime(lower.c_str(), "%a %b %d ", &unused);
  if (rest == nullptr) return lower;
  const auto clock = static_cast<std::size_t>(rest - lower.c_str());
  const std::size_t month = lower.find(' ') + 1;
  const std::size_t year = lower.rfind(' ');
  if (year == std::string::npos || year < clock || month > clock) return lower;
  return lower.substr(month, clock - month) + lower.substr(year + 1) + " " +
         lower.substr(clock, year - clock);
}

// Takes ".25" or ",25" off the front of the text.
double take_fraction(const char*& text) {
  double fraction = 0;
  if (*text != '.' && *text != ',') return fraction;
  for (double place = 0.1; *++text >= '0' && *text <= '9'; place /= 10)
    fraction += (*text - '0') * place;
  return fraction;
}

// East of UTC. Nothing if the text is neither empty nor a zone.
std::optional<double> zone_seconds(std::string_view text, const Run& run) {
  if (text.empty()) return run.utc_offset_s;
  if (text.starts_with("utc") || text.starts_with("gmt")) text.remove_prefix(3);
  if (text.empty() || text == "z") return 0;
  std::string digits(text.substr(1));
  std::erase(digits, ':');
  int hours = 0;
  int minutes = 0;
  if ((text[0] != '+' && text[0] != '-') ||
      std::sscanf(digits.c_str(), "%2d%2d", &hours, &minutes) < 1)
    return std::nullopt;
  return (text[0] == '-' ? -60 : 60) * (hours * 60 + minutes);
}

}  // namespace

std::optional<double> parse_wall_time(std::string_view text, const Run& run) {
  if (text.find(':') == std::string_view::npos) return std::nullopt;
  const std::string lower = normalized(text);
  const char* next = lower.c_str();
  const std::optional<double> midnight = take_date(next, run);
  while (*next == ' ' || *next == 't' || *next == ',' || *next == '_') ++next;
  int hour = 0;
  int minute = 0;
  int second = 0;
  int length = 0;
  if (std::sscanf(next, "%2d:%2d:%2d%n", &hour, &minute, &second, &length) != 3 || hour > 24 ||
      minute > 59 || second > 60)
    return std::nullopt;
  next += length;
  const double fraction = take_fraction(next);
  std::string_view rest = trimmed(next);
  if (rest.starts_with("am") || rest.starts_with("pm")) {
    hour = hour % 12 + (rest[0] == 'p' ? 12 : 0);
    rest = trimmed(rest.substr(2));
  }
  const std::optional<double> zone = zone_seconds(rest, run);
  if (!zone) return std::nullopt;
  const double time = hour * 3600 + minute * 60 + second + fraction - *zone;
  if (midnight) return *midnight + time;
  // A time of day is on the day that puts it nearest to the run.
  const double middle = run.seconds / 2;
  return middle + std::remainder(since_start(time, run) - middle, kDay);
}

bool starts_with_date(std::string_view text, const Run& run) {
  const std::string lower = normalized(text);
  const char* next = lower.c_str();
  return take_date(next, run).has_value();
}

std::optional<double> parse_duration(std::string_view text) {
  const std::string whole(text);
  int hours = 0;
  int minutes = 0;
  int seconds = 0;
  int length = 0;
  if (std::sscanf(whole.c_str(), "%5d:%2d:%2d%n", &hours, &minutes, &seconds, &length) != 3)
    return std::nullopt;
  const char* next = whole.c_str() + length;
  const double sum = hours * 3600 + minutes * 60 + seconds + take_fraction(next);
  return *next == '\0' ? std::optional(sum) : std::nullopt;
}

std::optional<double> from_epoch(long double count, const Run& run) {
  if (count < 1e9L || count > 1e19L) return std::nullopt;
  while (count >= 1e11L) count /= 1000;
  return count >= 1e9L && count < 1e10L ? std::optional(since_start(count, run)) : std::nullopt;
}

std::string format_time(double seconds, const Run& run) {
  const double since_1970 = static_cast<double>(run.start_unix_ns) / 1e9 + seconds +
                            static_cast<double>(run.utc_offset_s);
  constexpr double kYear10000 = 253402300800;
  if (!(std::abs(since_1970) < kYear10000)) return "an impossible date";
  const auto local = static_cast<std::time_t>(since_1970);
  std::tm parts{};
  std::array<char, 32> text{};
  if (gmtime_r(&local, &parts) != nullptr)
    std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M:%S", &parts);
  return text.data();
}

}  // namespace lmprof::import
