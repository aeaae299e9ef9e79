#include "import/log_numbers.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <set>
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
      {"w", kPower},           {"watt", kPower},      {"watts", kPower},    {"a", kCurrent},
      {"amps", kCurrent},      {"amperes", kCurrent}, {"v", kVoltage},      {"volt", kVoltage},
      {"volts", kVoltage},     {"s", kTime},          {"sec", kTime},       {"secs", kTime},
      {"seconds", kTime},      {"wh", kAccumulated},  {"ah", kAccumulated}, {"j", kAccumulated},
      {"joules", kAccumulated}};
  // Both signs for micro end in one of these bytes, in UTF-8 and in Windows' code page.
  static const std::map<std::string_view, double> kPrefixes = {
      {"", 1},     {"k", 1e3},     {"kilo", 1e3},  {"m", 1e-3},     {"milli", 1e-3},
      {"u", 1e-6}, {"\xb5", 1e-6}, {"\xbc", 1e-6}, {"micro", 1e-6}, {"n", 1e-9}};
  if (word == "millis" || word == "micros") return Unit{kTime, word == "millis" ? 1e-3 : 1e-6};
  if (word == "min" || word == "minutes") return Unit{kTime, 60};
  for (const auto& [prefix, scale] : kPrefixes) {
    const auto base =
        word.starts_with(prefix) ? kBases.find(word.substr(prefix.size())) : kBases.end();
    if (base != kBases.end()) return Unit{base->second, scale};
  }
  return std::nullopt;
}

// Whether the word could scale a unit beside it, as in "mega watts" and "W x10".
bool is_scale(std::string_view word) {
  static const std::set<std::string_view> kWords = {"k",    "m",     "u",    "n",    "\xb5",
                                                    "\xbc", "x",     "per",  "deci", "centi",
                                                    "nano", "hecto", "mega", "db"};
  return kWords.contains(word) || (word.size() > 1 && word[0] == 'x' && is_digit(word[1]));
}

std::optional<Unit> last_unit_in(std::string_view name) {
  static const std::set<std::string_view> kSpans = {"h", "hr", "hrs", "hour", "hours", "s", "sec"};
  const std::vector<std::string> words = words_of(name);
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    // "W-hr" is two words.
    if (kSpans.contains(*word) && word + 1 != words.rend()) {
      const std::optional<Unit> rate = unit_of_word(word[1]);
      if (rate && (rate->dimension == Dimension::kPower || rate->dimension == Dimension::kCurrent))
        return Unit{Dimension::kAccumulated, 1};
    }
    const std::optional<Unit> unit = unit_of_word(*word);
    if (!unit) continue;
    const std::string before = word + 1 != words.rend() ? word[1] : "";
    if (before == "kilo" || before == "milli" || before == "micro")
      return unit_of_word(before + *word);
    const bool is_scaled = is_scale(before) || std::any_of(words.rbegin(), word, is_scale);
    return is_scaled && unit->dimension != Dimension::kTime ? std::nullopt : unit;
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words(1);
  const std::string lower = lowered(name);
  for (std::size_t place = 0; place < name.size(); ++place) {
    const bool is_part = is_letter(lower[place]) || is_digit(lower[place]);
    // A capital after two small letters starts a word, as in "powerW" but not in "mW".
    const bool is_new = lower[place] != name[place] && place > 2 && is_letter(name[place - 1]) &&
                        is_letter(name[place - 2]);
    if (!is_part || is_new) words.emplace_back();
    if (is_part) words.back() += lower[place];
  }
  std::erase(words, "");
  return words;
}

std::optional<Unit> unit_in(std::string_view name) {
  // Brackets first, since a channel's letter may follow them.
  const std::size_t open = name.find_last_of("([");
  if (open == std::string_view::npos) return last_unit_in(name);
  const std::string_view inside = name.substr(open, name.find_first_of(")]", open) - open);
  const std::optional<Unit> unit = last_unit_in(inside);
  if (!unit) return last_unit_in(name);
  // Such as "(0.1 W)" or "(W/m2)".
  const auto is_number = [](const std::string& word) {
    return std::ranges::all_of(word, is_digit);
  };
  // Outside them, a letter may name a channel, but "x10" and "/10" do not.
  const auto is_factor = [](const std::string& word) {
    return word.size() > 1 && word[0] == 'x' && is_digit(word[1]);
  };
  const std::size_t slash = name.rfind('/');
  const bool is_divided = slash != std::string_view::npos && slash + 1 < name.size() &&
                          is_digit(name[slash + 1]) && slash > open;
  const bool has_more = is_divided || std::ranges::any_of(words_of(name), is_factor) ||
                        inside.find('/') != std::string_view::npos ||
                        std::ranges::any_of(words_of(inside), is_number);
  return has_more && unit->dimension != Dimension::kTime ? std::nullopt : unit;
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
