#include "import/log_numbers.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <string>

#include "import/text_file.h"

namespace lmprof::import {
namespace {

bool is_digit(char character) { return character >= '0' && character <= '9'; }
bool is_letter(char character) {
  return (character >= 'a' && character <= 'z') || character == '\xb5' || character == '\xbc';
}

std::optional<Unit> unit_of_word(std::string_view word) {
  using enum Dimension;
  static const std::map<std::string_view, Dimension> kBases = {
      {"w", kPower},       {"watt", kPower},      {"watts", kPower}, {"a", kCurrent},
      {"amps", kCurrent},  {"amperes", kCurrent}, {"v", kVoltage},   {"volt", kVoltage},
      {"volts", kVoltage}, {"s", kTime},          {"sec", kTime},    {"secs", kTime},
      {"seconds", kTime}};
  // Both signs for micro end in one of these bytes, in UTF-8 and in Windows' code page.
  static const std::map<std::string_view, double> kPrefixes = {
      {"", 1},     {"k", 1e3},     {"kilo", 1e3},  {"m", 1e-3},     {"milli", 1e-3},
      {"u", 1e-6}, {"\xb5", 1e-6}, {"\xbc", 1e-6}, {"micro", 1e-6}, {"n", 1e-9}};
  if (word == "min" || word == "minutes") return Unit{kTime, 60};
  for (const auto& [prefix, scale] : kPrefixes) {
    const auto base =
        word.starts_with(prefix) ? kBases.find(word.substr(prefix.size())) : kBases.end();
    if (base != kBases.end()) return Unit{base->second, scale};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Unit> unit_in(std::string_view name) {
  // A capital after two small letters starts a word, as in "powerW".
  std::string spaced;
  for (std::size_t place = 0; place < name.size(); ++place) {
    const bool is_capital = name[place] >= 'A' && name[place] <= 'Z';
    if (is_capital && place > 2 && is_letter(name[place - 1]) && is_letter(name[place - 2]))
      spaced += ' ';
    spaced += name[place];
  }
  const std::string lower = lowered(spaced);
  // From the end, where units stand. A digit makes a word a name, as "5v0" is.
  for (std::size_t end = lower.size(), begin = 0; end > 0; end = begin > 0 ? begin - 1 : 0) {
    for (begin = end; begin > 0 && (is_letter(lower[begin - 1]) || is_digit(lower[begin - 1]));)
      --begin;
    if (const auto unit = unit_of_word(std::string_view(lower).substr(begin, end - begin)))
      return unit;
  }
  return std::nullopt;
}

std::optional<NumberText> split_number(std::string_view cell) {
  cell = trimmed(cell);
  std::size_t end = 0;
  for (std::size_t place = 0; place < cell.size(); ++place) {
    // Thousands may be set off by an apostrophe or by any kind of space.
    if (std::string_view("0123456789+-.,'eE \xc2\xa0\xe2\x80\xaf").find(cell[place]) ==
        std::string_view::npos)
      break;
    if (is_digit(cell[place])) end = place + 1;
  }
  if (end == 0 || cell[0] == 'e' || cell[0] == 'E') return std::nullopt;
  return NumberText{cell.substr(0, end), trimmed(cell.substr(end))};
}

std::optional<char> decimal_mark_of(std::string_view digits) {
  const std::size_t last = digits.find_last_of(".,");
  if (last == std::string_view::npos) return std::nullopt;
  const char mark = digits[last];
  const std::size_t first = digits.find_first_of(".,");
  if (first != last) return digits[first] != mark ? mark : mark == '.' ? ',' : '.';
  const std::size_t start = digits.find_first_not_of("+-");
  const bool may_group =
      digits.size() - last == 4 && last > start && last - start <= 3 && digits[start] != '0';
  return may_group ? std::nullopt : std::optional(mark);
}

std::optional<long double> to_number(std::string_view digits, char decimal_mark) {
  if (decimal_mark_of(digits).value_or(decimal_mark) != decimal_mark) return std::nullopt;
  std::string plain;
  for (const char character : digits) {
    if (character == decimal_mark) plain += '.';
    if (is_digit(character) || std::string_view("+-eE").find(character) != std::string_view::npos)
      plain += character;
  }
  char* end = nullptr;
  const long double number = std::strtold(plain.c_str(), &end);
  return *end == '\0' && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

}  // namespace lmprof::import
