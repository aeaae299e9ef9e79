// Parses the integers and microsecond times of other tools' traces without losing precision.
#include "import/traces/numbers.h"

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>

#include "import/text_file.h"

namespace lmprof::import {
namespace {

// The slow path, for signs, exponents and digits beyond the nanosecond.
std::optional<std::int64_t> any_spelling_as_ns(const std::string& microseconds) {
  char* end = nullptr;
  const long double ns = std::strtold(microseconds.c_str(), &end) * 1000;
  const bool is_number = end != microseconds.c_str() && *end == '\0';
  if (!is_number || !(std::abs(ns) <= static_cast<long double>(kLatestNs))) return std::nullopt;
  return std::llround(ns);
}

}  // namespace

std::optional<std::int64_t> whole_number(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_whole = error == std::errc() && end == text.data() + text.size();
  return is_whole && number >= 0 && number <= kLatestNs ? std::optional(number) : std::nullopt;
}

std::optional<std::int64_t> microseconds_as_ns(std::string_view text) {
  constexpr std::size_t kMaxDigits = 16;
  std::size_t place = 0;
  std::uint64_t ns = 0;
  for (; place < text.size() && place < kMaxDigits && is_digit(text[place]); ++place) {
    ns = ns * 10 + static_cast<std::uint64_t>(text[place] - '0');
  }
  const bool has_digits = place > 0;
  ns *= 1000;
  if (place < text.size() && text[place] == '.') {
    std::uint64_t unit = 100;
    for (++place; place < text.size() && unit > 0 && is_digit(text[place]); ++place, unit /= 10) {
      ns += unit * static_cast<std::uint64_t>(text[place] - '0');
    }
  }
  if (has_digits && place == text.size() && ns <= kLatestNs) return static_cast<std::int64_t>(ns);
  return any_spelling_as_ns(std::string(text));
}

std::vector<std::uint64_t> numbers_in(std::string_view list) {
  std::vector<std::uint64_t> numbers;
  for (std::size_t place = 0; place < list.size(); ++place) {
    if (list[place] == '.') {
      while (place + 1 < list.size() && is_digit(list[place + 1])) ++place;
      continue;
    }
    if (!is_digit(list[place])) continue;
    if (place == 0 || !is_digit(list[place - 1])) numbers.push_back(0);
    numbers.back() = numbers.back() * 10 + static_cast<std::uint64_t>(list[place] - '0');
  }
  return numbers;
}

}  // namespace lmprof::import
