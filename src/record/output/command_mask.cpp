// Masks a command line for the trace: keeps each word known to be harmless, and hides the rest.
#include "record/output/command_mask.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <optional>
#include <string_view>

#include "engines/all.h"
#include "trace/masks.h"

namespace lmprof::record {
namespace {

using trace::kMasked;

constexpr std::string_view kDigits = "0123456789";

bool consists_of(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

// True for words such as "64", "0.8", "1,2,4" or "0-3". A long run of digits could be a secret key.
bool is_numbers(std::string_view word) {
  constexpr std::size_t kMaxDigitsInARow = 10;
  std::size_t digits = 0;
  for (const char character : word) {
    digits = kDigits.find(character) != std::string_view::npos ? digits + 1 : 0;
    if (digits > kMaxDigitsInARow) return false;
  }
  return consists_of(word, "0123456789.,+-*/");
}

// Like is_numbers, but false if one number has two dots or two dashes. No setting has those,
// whereas an IP address or a credit card's number does.
bool is_setting_numbers(std::string_view word) {
  for (std::size_t begin = 0; begin < word.size();) {
    const std::string_view item = word.substr(begin, word.find_first_of(",/", begin) - begin);
    if (std::ranges::count(item, '.') > 1 || std::ranges::count(item, '-') > 1) return false;
    begin += item.size() + 1;
  }
  return is_numbers(word);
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

// The words of a flag's name: "max" and "tokens" for "--max-tokens".
std::vector<std::string_view> words_of(std::string_view flag) {
  std::vector<std::string_view> words;
  for (std::size_t begin = 0; begin < flag.size();) {
    const std::size_t end = std::min(flag.find_first_of("-_", begin), flag.size());
    if (end > begin) words.push_back(flag.substr(begin, end - begin));
    begin = end + 1;
  }
  return words;
}

bool names_a_setting(std::string_view word) {
  constexpr std::array<std::string_view, 36> kWords = {
      "n",      "threads", "batch",    "ubatch", "ctx",    "context",     "size",  "length",
      "tokens", "layers",  "parallel", "cpu",    "gpu",    "tensor",      "cache", "draft",
      "flash",  "poll",    "prio",     "seed",   "temp",   "temperature", "top",   "min",
      "max",    "penalty", "beam",     "beams",  "repeat", "repetitions", "steps", "iterations",
      "runs",   "warmup",  "keep",     "port"};
  return std::ranges::count(kWords, word) > 0;
}

// Whether a number after the flag says how the engine runs. After any other it could be a PIN, an
// address or part of a prompt.
bool is_setting_flag(std::string_view flag) {
  return engines::any_lists(&engines::Engine::number_flags, flag) ||
         (flag.starts_with('-') && std::ranges::any_of(words_of(flag), names_a_setting));
}

// A number of one or two digits is too small to give away anything private.
bool is_small_number(std::string_view word) {
  return word.size() <= 2 && consists_of(word, kDigits);
}

bool is_engine_program(std::string_view word) {
  return std::ranges::any_of(engines::all(), [&](const engines::Engine& engine) {
    return engine.is_program != nullptr && engine.is_program(word);
  });
}

std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

bool takes_private_value(std::string_view flag) {
  if (engines::any_lists(&engines::Engine::private_flags, flag)) return true;
  constexpr std::array<std::string_view, 16> kEndings = {
      "prompt", "prompts", "key",  "keys",   "token",  "secret",  "password", "passwd",
      "pin",    "auth",    "text", "prefix", "suffix", "message", "grammar",  "template"};
  std::string lower(flag);
  for (char& letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return !engines::any_lists(&engines::Engine::number_flags, flag) && !flag.starts_with("--no-") &&
         std::any_of(kEndings.begin(), kEndings.end(),
                     [&](std::string_view ending) { return lower.ends_with(ending); });
}

// Whether the word is only a flag's name. The test is strict, because a secret key may start with a
// dash too. After one dash, a value may be attached, as in "-psecret", and no rule of spelling
// tells that from a name. So such a word must be one letter, or be known.
bool is_flag(std::string_view word) {
  constexpr std::size_t kLongestFlag = 40;
  if (word.starts_with("--"))
    return word.size() <= kLongestFlag &&
           consists_of(word, "abcdefghijklmnopqrstuvwxyz0123456789-_") &&
           !is_numbers(word.substr(2));
  if (word.size() < 2 || word.front() != '-') return word == "-";
  if (std::isalpha(static_cast<unsigned char>(word[1])) == 0) return false;
  return word.size() == 2 ||
         (is_small_number(word.substr(2)) && !takes_private_value(word.substr(0, 2))) ||
         engines::any_lists(&engines::Engine::number_flags, word) ||
         engines::any_lists(&engines::Engine::private_flags, word) ||
         engines::any_lists(&engines::Engine::other_short_flags, word) ||
         std::ranges::all_of(words_of(word), names_a_setting);
}

std::string mask_value(const std::string& word, bool is_setting) {
  if ((is_setting && is_setting_numbers(word)) || is_small_number(word) || is_setting_word(word) ||
      is_engine_program(word))
    return word;
  std::error_code error;
  if (word.find_first_of("./") == std::string::npos || !std::filesystem::exists(word, error))
    return kMasked;
  const std::string name = base_name(word);
  return trace::is_model_or_script(name) || is_engine_program(name) ? name : trace::kMaskedPath;
}

}  // namespace

std::vector<std::string> mask_command(const std::vector<std::string>& command) {
  const std::optional<engines::Invoked> invoked = engines::invoked_by(command);
  const engines::Invocation program = invoked ? invoked->invocation : engines::Invocation();
  const std::size_t subcommand = program.has_subcommand ? program.place + 1 : 0;  // 0 for none
  std::vector<std::string> masked;
  bool next_is_private = false;
  bool next_is_setting = false;
  for (const std::string& word : command) {
    const std::string flag = word.substr(0, word.find('='));
    const bool takes_number = std::ranges::count(program.number_flags, flag) > 0;
    const bool is_private = !takes_number && flag.starts_with('-') && takes_private_value(flag);
    const bool is_setting = takes_number || is_setting_flag(flag);
    if (masked.empty() || (masked.size() + 1 == subcommand && !next_is_private)) {
      masked.push_back(base_name(word));
    } else if (next_is_private) {
      masked.emplace_back(kMasked);
    } else if (is_flag(word) || masked.size() == subcommand) {
      masked.push_back(word);
    } else if (is_flag(flag)) {
      masked.push_back(
          flag + '=' +
          (is_private ? kMasked : mask_value(word.substr(flag.size() + 1), is_setting)));
    } else {
      masked.push_back(mask_value(word, next_is_setting));
    }
    // Judged even for a masked word: what looked like a flag's value may have been the next flag.
    next_is_private = is_private && flag == word;
    next_is_setting = is_setting && flag == word;
  }
  return masked;
}

}  // namespace lmprof::record
