// Scans JSON for one key, without allocating.
#include "probe/engines/mnn/config.h"

#include <algorithm>

namespace lmprof::probe::mnn {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_in_word(char letter) {
  return is_digit(letter) || ((letter | ' ') >= 'a' && (letter | ' ') <= 'z') || letter == '_' ||
         letter == '-' || letter == '.';
}

void skip_spaces(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

// `text` starts behind the opening quote, and then behind the closing one.
std::string_view take_string(std::string_view& text) {
  std::size_t end = 0;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2U : 1U;
  const std::string_view string(text.data(), std::min(end, text.size()));
  text.remove_prefix(std::min(end + 1, text.size()));
  return string;
}

}  // namespace

std::string_view Config::after(std::string_view key) const {
  int depth = 0;
  for (std::string_view rest = json_; !rest.empty();) {
    const char letter = rest.front();
    rest.remove_prefix(1);
    if (letter == '{' || letter == '[') ++depth;
    if (letter == '}' || letter == ']') --depth;
    if (letter != '"' || take_string(rest) != key || depth != 1) continue;
    skip_spaces(rest);
    if (!rest.starts_with(':')) continue;
    rest.remove_prefix(1);
    skip_spaces(rest);
    return rest;
  }
  return {};
}

std::string_view Config::word(std::string_view key, std::string_view usual) const {
  constexpr std::size_t kLongestWord = 64;
  std::string_view rest = after(key);
  if (rest.empty()) return usual;
  std::string_view value(rest.begin(), std::ranges::find_if_not(rest, is_in_word));
  if (rest.starts_with('"')) {
    rest.remove_prefix(1);
    value = take_string(rest);
  }
  return value.size() <= kLongestWord && std::ranges::all_of(value, is_in_word)
             ? value
             : std::string_view();
}

std::int64_t Config::number(std::string_view key, std::int64_t usual) const {
  constexpr std::size_t kMostDigits = 18;
  const std::string_view digits = word(key);
  if (digits.empty() || digits.size() > kMostDigits || !std::ranges::all_of(digits, is_digit))
    return usual;
  std::int64_t value = 0;
  for (const char digit : digits) value = value * 10 + (digit - '0');
  return value;
}

}  // namespace lmprof::probe::mnn
