// Splits, quotes and inspects the command lines that experiments run.
#include "experiment/harness/command.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "targets/target.h"

namespace lmprof::harness {
namespace {

bool is_one_of(char character, std::string_view set) {
  return set.find(character) != std::string_view::npos;
}

bool is_assignment(const std::string& word) {
  const std::size_t end =
      word.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789");
  return end != 0 && end != std::string::npos && word[end] == '=';
}

// Returns nullopt if a shell would do more with the line than split it into words.
std::optional<std::vector<std::string>> split_words(const std::string& line) {
  std::vector<std::string> words;
  bool is_in_word = false;
  char quote = 0;
  for (std::size_t place = 0; place < line.size(); ++place) {
    char character = line[place];
    if (quote == 0 && line.compare(place, 2, "\\\n") == 0) {
      ++place;
      continue;
    }
    if (quote == 0 && is_one_of(character, " \t")) {
      is_in_word = false;
      continue;
    }
    if (quote != '\'' && is_one_of(character, quote == 0 ? "|&;<>()$`*?~\n" : "$`")) return {};
    if (character == '#' && !is_in_word) return {};
    if (!std::exchange(is_in_word, true)) words.emplace_back();
    if (character == quote || (quote == 0 && is_one_of(character, "'\""))) {
      quote = quote == 0 ? character : '\0';
      continue;
    }
    if (character == '\\' && quote != '\'' && place + 1 < line.size() &&
        (quote == 0 || is_one_of(line[place + 1], "\"\\$`")))
      character = line[++place];
    words.back() += character;
  }
  if (quote != 0)
    throw std::runtime_error(fmt::format("a {} is never closed in `{}`. Close it.", quote, line));
  return words;
}

}  // namespace

std::string Command::typed() const {
  std::string line;
  for (const auto& [name, value] : environment)
    line += name + "=" + targets::shell_word(value) + " ";
  for (const std::string& word : words) line += targets::shell_word(word) + " ";
  if (!line.empty()) line.pop_back();
  return line;
}

std::optional<std::string> Command::value_of(const std::vector<std::string>& flags) const {
  std::optional<std::string> value;
  for (std::size_t place = 0; place < words.size(); ++place) {
    for (const std::string& flag : flags) {
      if (words[place] == flag && place + 1 < words.size()) value = words[place + 1];
      if (words[place].starts_with(flag + "=")) value = words[place].substr(flag.size() + 1);
    }
  }
  return value;
}

std::vector<std::string> Command::possible_files() const {
  constexpr std::size_t kLongest = 300;
  constexpr char kSeparators[] = " \t\n=:;&|<>()'\"";
  std::vector<std::string> texts = words;
  for (const auto& [name, value] : environment) texts.push_back(value);
  std::vector<std::string> names;
  for (const std::string& text : texts) {
    names.push_back(text);
    for (std::size_t begin = 0; begin < text.size();) {
      const std::size_t end = std::min(text.find_first_of(kSeparators, begin), text.size());
      names.push_back(text.substr(begin, end - begin));
      begin = end + 1;
    }
  }
  std::erase_if(names, [](const std::string& name) {
    return name.empty() || name.size() > kLongest || name.starts_with('-') ||
           name.find('\n') != std::string::npos;
  });
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

Command parse_command(const std::string& line) {
  const std::optional<std::vector<std::string>> words = split_words(line);
  if (!words) return {{"sh", "-c", line}};
  Command command;
  for (const std::string& word : *words) {
    if (command.words.empty() && is_assignment(word)) {
      command.environment[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
    } else if (!command.words.empty() || word != "env" || line.find("env -") != std::string::npos) {
      command.words.push_back(word);
    }
  }
  if (command.words.empty())
    throw std::runtime_error("`" + line + "` names no program. Give each command in quotes.");
  return command;
}

std::string Conditions::text() const { return fmt::format("{} {}", start, cool_to_c.value_or(0)); }

std::string digest_of(const std::string& text) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return fmt::format("{:012x}", (hash ^ hash >> 48) & 0xffffffffffff);
}

}  // namespace lmprof::harness
