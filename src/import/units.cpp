// Splits a column's name into words, and matches them against known units and SI prefixes.
#include "import/units.h"

#include <algorithm>
#include <map>
#include <set>

#include "import/text_file.h"

namespace lmprof::import {
namespace {

bool is_small_letter(char character) { return character >= 'a' && character <= 'z'; }

// Respells the non-ASCII characters that affect a unit: micro as "u", and full-width brackets.
std::string respelled(std::string_view name) {
  // The micro sign, small and capital mu, and the brackets.
  static const std::map<std::string_view, std::string_view> kSpellings = {
      {"\u00b5", " u"}, {"\u03bc", " u"}, {"\u039c", " u"}, {"\uff08", "("}, {"\uff09", ")"}};
  std::string text(name);
  for (const auto& [from, to] : kSpellings) {
    for (std::size_t place = 0; (place = text.find(from, place)) != std::string::npos;)
      text.replace(place, from.size(), to);
  }
  // Windows-1252 has the micro sign as the byte b5, which in UTF-8 never follows an ASCII byte.
  for (std::size_t place = 0; place < text.size(); ++place) {
    if (text[place] == '\xb5' && (place == 0 || (text[place - 1] & 0x80) == 0))
      text.replace(place, 1, " u");
  }
  return text;
}

std::optional<Unit> unit_of_word(std::string_view word) {
  using enum Dimension;
  static const std::map<std::string_view, Dimension> kBases = {
      {"w", kPower},           {"watt", kPower},      {"watts", kPower},    {"a", kCurrent},
      {"amps", kCurrent},      {"amperes", kCurrent}, {"v", kVoltage},      {"volt", kVoltage},
      {"volts", kVoltage},     {"s", kTime},          {"sec", kTime},       {"secs", kTime},
      {"seconds", kTime},      {"wh", kAccumulated},  {"ah", kAccumulated}, {"j", kAccumulated},
      {"joules", kAccumulated}};
  static const std::map<std::string_view, double> kPrefixes = {
      {"", 1},         {"k", 1e3},  {"kilo", 1e3},   {"m", 1e-3},
      {"milli", 1e-3}, {"u", 1e-6}, {"micro", 1e-6}, {"n", 1e-9}};
  if (word == "millis" || word == "micros") return Unit{kTime, word == "millis" ? 1e-3 : 1e-6};
  if (word == "min" || word == "minutes") return Unit{kTime, 60};
  for (const auto& [prefix, scale] : kPrefixes) {
    const auto base =
        word.starts_with(prefix) ? kBases.find(word.substr(prefix.size())) : kBases.end();
    if (base != kBases.end()) return Unit{base->second, scale};
  }
  return std::nullopt;
}

// Whether the word is a multiplier such as "x10".
bool is_factor(std::string_view word) {
  return word.size() > 1 && word[0] == 'x' && is_digit(word[1]);
}

// Whether the word could scale a unit beside it, as in "mega watts" and "W x10".
bool is_scale(std::string_view word) {
  static const std::set<std::string_view> kWords = {"k",    "m",     "u",    "n",     "x",    "per",
                                                    "deci", "centi", "nano", "hecto", "mega", "db"};
  return kWords.contains(word) || is_factor(word);
}

std::optional<Unit> last_unit_in(std::string_view name) {
  static const std::set<std::string_view> kSpans = {"h", "hr", "hrs", "hour", "hours", "s", "sec"};
  const std::vector<std::string> words = words_of(name);
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    const std::string before = word + 1 != words.rend() ? word[1] : "";
    // A power or a current before a span of time, as in "W-hr", is energy or charge.
    const std::optional<Unit> rate = kSpans.contains(*word) ? unit_of_word(before) : std::nullopt;
    if (rate && (rate->dimension == Dimension::kPower || rate->dimension == Dimension::kCurrent))
      return Unit{Dimension::kAccumulated, 1};
    const std::optional<Unit> unit = unit_of_word(*word);
    if (!unit) continue;
    if (before == "kilo" || before == "milli" || before == "micro")
      return unit_of_word(before + *word);
    const bool is_scaled = is_scale(before) || std::any_of(words.rbegin(), word, is_scale);
    return is_scaled && unit->dimension != Dimension::kTime ? std::nullopt : unit;
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> words_of(std::string_view text) {
  const std::string name = respelled(text);
  std::vector<std::string> words(1);
  const std::string lower = lowered(name);
  for (std::size_t place = 0; place < name.size(); ++place) {
    const bool is_part = is_small_letter(lower[place]) || is_digit(lower[place]);
    // A capital after two small letters starts a word, as in "powerW" but not in "mW".
    const bool is_new = lower[place] != name[place] && place > 2 &&
                        is_small_letter(name[place - 1]) && is_small_letter(name[place - 2]);
    if (!is_part || is_new) words.emplace_back();
    if (is_part) words.back() += lower[place];
  }
  std::erase(words, "");
  return words;
}

std::optional<Unit> unit_in(std::string_view text) {
  const std::string name = respelled(text);
  // Look in brackets first: in "Power (W) A", the A names a channel.
  const std::size_t open = name.find_last_of("([");
  if (open == std::string::npos) return last_unit_in(name);
  const std::string inside = name.substr(open, name.find_first_of(")]", open) - open);
  const std::optional<Unit> unit = last_unit_in(inside);
  if (!unit) return last_unit_in(name);
  // The name scales its unit in "(0.1 W)", "(W/m2)", "x10 (W)" and "(W) /10".
  const auto is_number = [](const std::string& word) {
    return std::ranges::all_of(word, is_digit);
  };
  const std::size_t slash = name.rfind('/');
  const bool is_divided = slash != std::string::npos && slash + 1 < name.size() &&
                          is_digit(name[slash + 1]) && slash > open;
  const bool is_scaled = is_divided || std::ranges::any_of(words_of(name), is_factor) ||
                         contains(inside, "/") || std::ranges::any_of(words_of(inside), is_number);
  return is_scaled && unit->dimension != Dimension::kTime ? std::nullopt : unit;
}

}  // namespace lmprof::import
