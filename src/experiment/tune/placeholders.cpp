// Parses the {name} placeholders of a tuning plan and substitutes values, safely in shell scripts.
#include "experiment/tune/placeholders.h"

#include <fmt/format.h>

#include <charconv>
#include <set>

#include "report/wording.h"
#include "targets/target.h"

namespace lmprof::tune {
namespace {

struct Piece {
  std::string text;  // literal text
  std::string name;  // the placeholder that follows the text, if any
};

constexpr std::size_t kEscapeLength = 6;

// The non-ASCII byte that a leading escape such as {0xe8} stands for, or 0 if there is none.
char escaped_byte(std::string_view text) {
  unsigned char byte = 0;
  const bool is_escape = text.size() >= kEscapeLength && text.starts_with("{0x") &&
                         text[5] == '}' &&
                         std::from_chars(&text[3], &text[5], byte, 16).ptr == &text[5];
  return is_escape && byte >= 0x80 ? static_cast<char>(byte) : '\0';
}

std::vector<Piece> pieces_of(const std::string& text) {
  constexpr char kNameCharacters[] =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-0123456789";
  std::vector<Piece> pieces(1);
  for (std::size_t place = 0; place < text.size(); ++place) {
    if (const char byte = escaped_byte(std::string_view(text).substr(place))) {
      pieces.back().text += byte;
      place += kEscapeLength - 1;
      continue;
    }
    const std::size_t end = text.find_first_not_of(kNameCharacters, place + 1);
    const char before = place > 0 ? text[place - 1] : ' ';
    const bool is_placeholder = text[place] == '{' && before != '$' && end != std::string::npos &&
                                text[end] == '}' && end > place + 1 &&
                                std::isdigit(text[place + 1]) == 0;
    if (!is_placeholder) {
      pieces.back().text += text[place];
      continue;
    }
    const std::string name = text.substr(place + 1, end - place - 1);
    if (before == '{' && text.compare(end, 2, "}}") == 0) {
      pieces.back().text += name;
    } else {
      pieces.back().name = name;
      pieces.emplace_back();
    }
    place = end;
  }
  return pieces;
}

// Whether words[place] is a shell's script: the first word after options that include -c.
bool is_script(const std::vector<std::string>& words, std::size_t place) {
  static const std::set<std::string> kShells = {"sh", "ash", "bash", "dash", "ksh", "mksh", "zsh"};
  bool takes_script = false;
  while (place-- > 0) {
    const std::string& word = words[place];
    if (kShells.contains(word.substr(word.rfind('/') + 1))) return takes_script;
    const bool follows_o =
        place > 0 && words[place - 1].starts_with('-') && words[place - 1].ends_with('o');
    if (!word.starts_with('-') && !follows_o) return false;
    takes_script |=
        word.starts_with('-') && !word.starts_with("--") && word.find('c') != std::string::npos;
  }
  return false;
}

char quote_after(const std::string& text, char quote) {
  for (std::size_t place = 0; place < text.size(); ++place) {
    const char character = text[place];
    if (character == '\\' && quote != '\'') {
      ++place;
    } else if (character == quote || (quote == 0 && (character == '\'' || character == '"'))) {
      quote = quote == 0 ? character : '\0';
    }
  }
  return quote;
}

// Values that need quoting are passed in shell variables. The shell never reads a variable's value
// as code, even if the quoting around the placeholder is misjudged.
std::string fill_script(const std::string& text, const Values& values) {
  std::string assignments;
  std::string script;
  int variables = 0;
  char quote = 0;
  for (const Piece& piece : pieces_of(text)) {
    script += piece.text;
    quote = quote_after(piece.text, quote);
    if (piece.name.empty()) continue;
    const auto found = values.find(piece.name);
    std::vector<std::string> words = {"{" + piece.name + "}"};
    if (found != values.end()) words = found->second;
    for (std::string& word : words) {
      if (found == values.end() || targets::shell_word(word) == word) continue;
      const std::string variable = fmt::format("lmprof_{}", ++variables);
      assignments += fmt::format("{}={}; ", variable, targets::shell_word(word));
      const char* outer = quote == '\'' ? "'" : "";
      word = fmt::format("{0}{1}${{{2}}}{1}{0}", outer, quote == '"' ? "" : "\"", variable);
    }
    script += report::join(words, " ");
  }
  return assignments + script;
}

}  // namespace

std::string with_bytes_escaped(const std::string& text) {
  if (report::printable(text) == text) return text;
  std::string escaped;
  for (const unsigned char byte : text)
    escaped +=
        byte < 0x80 ? std::string(1, static_cast<char>(byte)) : fmt::format("{{{:#x}}}", byte);
  return escaped;
}

std::vector<std::string> placeholders_in(const std::string& text) {
  std::vector<std::string> names;
  for (const Piece& piece : pieces_of(text)) {
    if (!piece.name.empty()) names.push_back(piece.name);
  }
  return names;
}

std::string fill_text(const std::string& text, const Values& values) {
  std::string filled;
  for (const Piece& piece : pieces_of(text)) {
    filled += piece.text;
    if (piece.name.empty()) continue;
    const auto found = values.find(piece.name);
    filled += found != values.end() ? report::join(found->second, " ") : "{" + piece.name + "}";
  }
  return filled;
}

std::vector<std::string> fill_command(const std::vector<std::string>& words, const Values& values) {
  std::vector<std::string> filled;
  for (std::size_t place = 0; place < words.size(); ++place) {
    const std::string& word = words[place];
    const std::vector<std::string> names = placeholders_in(word);
    if (is_script(words, place)) {
      filled.push_back(fill_script(word, values));
    } else if (!names.empty() && word == "{" + names[0] + "}" && values.contains(names[0])) {
      filled.insert(filled.end(), values.at(names[0]).begin(), values.at(names[0]).end());
    } else {
      filled.push_back(fill_text(word, values));
    }
  }
  return filled;
}

}  // namespace lmprof::tune
