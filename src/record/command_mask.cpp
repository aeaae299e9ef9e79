#include "record/command_mask.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <string_view>

namespace lmprof::record {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool consists_of(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

// Such as "64", "0.8", "1,2,4" or "0-3". A long one could be a key.
bool is_numbers(std::string_view word) {
  constexpr std::size_t kMostDigitsInARow = 10;
  std::size_t digits = 0;
  for (const char character : word) {
    digits = kDigits.find(character) != std::string_view::npos ? digits + 1 : 0;
    if (digits > kMostDigitsInARow) return false;
  }
  return consists_of(word, "0123456789.,+-*/");
}

// A key may start with a dash too, and a short flag may have its value attached, as in "-pHello".
bool is_flag(std::string_view word) {
  constexpr std::size_t kLongestWithCapitals = 4;
  const std::size_t longest = word.starts_with("--") ? 40 : 8;
  const std::string_view letters =
      word.size() <= kLongestWithCapitals
          ? "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
          : "abcdefghijklmnopqrstuvwxyz0123456789-_";
  return word.starts_with('-') && word.size() <= longest && !is_numbers(word) &&
         consists_of(word, letters);
}

bool is_setting_word(std::string_view word) {
  constexpr std::array<std::string_view, 30> kWords = {
      "on",   "off",  "auto",  "all",  "none", "true",   "false", "f32",       "f16", "bf16",
      "q8_0", "q4_0", "q4_1",  "q5_0", "q5_1", "iq4_nl", "json",  "jsonl",     "csv", "md",
      "sql",  "row",  "layer", "mean", "cls",  "last",   "cpu",   "localhost", "env", "taskset"};
  for (std::size_t begin = 0; begin <= word.size();) {
    const std::size_t end = std::min(word.find(',', begin), word.size());
    if (std::find(kWords.begin(), kWords.end(), word.substr(begin, end - begin)) == kWords.end()) {
      return false;
    }
    begin = end + 1;
  }
  return true;
}

bool is_file(const std::string& word) {
  std::error_code error;
  return word.find_first_of("./") != std::string::npos && std::filesystem::exists(word, error);
}

bool is_engine_program(std::string_view word) {
  return word.starts_with("llama-") && consists_of(word, "abcdefghijklmnopqrstuvwxyz-");
}

bool takes_private_value(std::string_view flag, bool prompts_are_lengths) {
  if (flag == "-p") return !prompts_are_lengths;
  constexpr std::array<std::string_view, 3> kShort = {"-sys", "-r", "-hft"};
  if (std::find(kShort.begin(), kShort.end(), flag) != kShort.end()) {
    return flag != "-r" || !prompts_are_lengths;
  }
  constexpr std::array<std::string_view, 15> kEndings = {
      "prompt", "prompts", "key",    "keys",   "token",   "secret",  "password", "pin",
      "auth",   "text",    "prefix", "suffix", "message", "grammar", "template"};
  std::string lower(flag);
  for (char& letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return flag != "--n-prompt" && !flag.starts_with("--no-") &&
         std::any_of(kEndings.begin(), kEndings.end(),
                     [&](std::string_view ending) { return lower.ends_with(ending); });
}

std::string mask_value(const std::string& word) {
  const bool is_harmless =
      is_numbers(word) || is_setting_word(word) || is_engine_program(word) || is_file(word);
  return is_harmless ? word : kMasked;
}

}  // namespace

std::vector<std::string> mask_command(const std::vector<std::string>& command) {
  const bool prompts_are_lengths =
      std::any_of(command.begin(), command.end(),
                  [](const auto& word) { return word.ends_with("llama-bench"); });
  std::vector<std::string> masked;
  bool next_is_private = false;
  for (const std::string& word : command) {
    const std::string flag = word.substr(0, word.find('='));
    const bool is_private = flag.starts_with('-') && takes_private_value(flag, prompts_are_lengths);
    if (next_is_private) {
      masked.emplace_back(kMasked);
    } else if (masked.empty() || is_flag(word)) {
      masked.push_back(word);
    } else if (is_flag(flag)) {
      masked.push_back(flag + '=' +
                       (is_private ? kMasked : mask_value(word.substr(flag.size() + 1))));
    } else {
      masked.push_back(mask_value(word));
    }
    // Judged even for a masked word: what looked like a flag's value may have been the next flag.
    next_is_private = is_private && flag == word;
  }
  return masked;
}

}  // namespace lmprof::record
