// Parses each PHASE=REGEX of --phase-marker, and translates the pattern to POSIX syntax.
#include "record/session/phase_rules.h"

#include <regex.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <string_view>

#include "record/common/failure.h"

namespace lmprof::record {
namespace {

// Translates a regular expression from Perl's syntax, which people write, to POSIX's, which is all
// that the probe's C library has. Throws std::invalid_argument for what POSIX can't express.
class Translator {
 public:
  explicit Translator(std::string_view given) : rest_(given) {
    while (!rest_.empty()) take_next();
  }

  std::string pattern;
  std::uint32_t tokens_group = 0;

 private:
  bool take(std::string_view start) {
    const bool is_there = rest_.starts_with(start);
    if (is_there) rest_.remove_prefix(start.size());
    return is_there;
  }

  char take_character() {
    const char character = rest_.front();
    rest_.remove_prefix(1);
    return character;
  }

  static std::string class_of(char letter) {
    switch (std::tolower(static_cast<unsigned char>(letter))) {
      case 'd':
        return "0-9";
      case 'w':
        return "[:alnum:]_";
      case 's':
        return "[:space:]";
      default:
        throw std::invalid_argument(std::string("\\") + letter + " is not supported");
    }
  }

  void take_escape() {
    if (rest_.empty()) throw std::invalid_argument("it ends in a backslash");
    const char next = take_character();
    if (std::isalnum(static_cast<unsigned char>(next)) != 0) {
      pattern += (std::isupper(next) != 0 ? "[^" : "[") + class_of(next) + "]";
    } else {
      // Some C libraries give a meaning to other escapes, such as \<.
      if (std::string_view("\\^$.|?*+()[]{}").find(next) != std::string_view::npos) pattern += '\\';
      pattern += next;
    }
  }

  void take_brackets() {
    const std::string opening = take("^") ? "[^" : "[";
    std::string members = take("]") ? "]" : "";
    std::string last;
    while (!rest_.empty() && !rest_.starts_with(']')) {
      if (const std::size_t end = rest_.find(":]");
          rest_.starts_with("[:") && end != std::string_view::npos) {
        members += rest_.substr(0, end + 2);
        rest_.remove_prefix(end + 2);
      } else if (!take("\\") || rest_.empty()) {
        if (!rest_.empty()) members += take_character();
      } else if (take("]")) {
        members.insert(0, "]");
      } else if (take("-")) {
        last = "-";
      } else if (const char next = take_character();
                 std::isupper(static_cast<unsigned char>(next)) != 0) {
        throw std::invalid_argument(std::string("\\") + next + " is not supported in brackets");
      } else {
        members += std::isalnum(static_cast<unsigned char>(next)) != 0 ? class_of(next)
                                                                       : std::string{next};
      }
    }
    // POSIX has no escapes in brackets, and a caret in first place would invert the set.
    if (opening == "[" && members.starts_with('^')) {
      if (members.ends_with('-')) {
        members.pop_back();
        last = "-";
      }
      members.erase(0, members.find_first_not_of('^'));
      if (members.empty() && last.empty() && take("]")) {
        pattern += "\\^";
        return;
      }
      last = members.empty() ? last + "^" : "^" + last;
    }
    pattern += opening + members + last + (take("]") ? "]" : "");
  }

  void take_group() {
    ++groups_;
    if (take("?<tokens>") || take("?P<tokens>")) {
      tokens_group = groups_;
    } else if (!take("?:") && rest_.starts_with('?')) {
      throw std::invalid_argument("only (?:...) and (?<tokens>...) may start with (?");
    }
    if (tokens_group >= abi::kMaxPatternGroups)
      throw std::invalid_argument("it has too many groups");
    pattern += '(';
  }

  void take_next() {
    if (take("\\")) return take_escape();
    if (take("[")) return take_brackets();
    if (take("(")) return take_group();
    if (take("*?") || take("+?")) throw std::invalid_argument("*? and +? are not supported");
    pattern += take_character();
  }

  std::string_view rest_;
  std::uint32_t groups_ = 0;
};

template <std::size_t Size>
void copy_text(const std::string& text, const char* what, std::array<char, Size>& field) {
  if (text.empty()) throw std::invalid_argument(std::string(what) + " is empty");
  if (text.size() >= Size) throw std::invalid_argument(std::string(what) + " is too long");
  std::copy(text.begin(), text.end(), field.begin());
}

abi::PhaseRule read_rule(const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) throw std::invalid_argument("it has no =");
  const Translator translated(std::string_view(text).substr(equals + 1));
  abi::PhaseRule rule{.tokens_group = translated.tokens_group};
  copy_text(text.substr(0, equals), "the phase's name", rule.phase);
  copy_text(translated.pattern, "the pattern", rule.pattern);
  regex_t compiled;
  if (const int error = regcomp(&compiled, rule.pattern.data(), REG_EXTENDED); error != 0) {
    std::array<char, 256> cause{};
    regerror(error, &compiled, cause.data(), cause.size());
    throw std::invalid_argument(cause.data());
  }
  regfree(&compiled);
  return rule;
}

}  // namespace

std::vector<abi::PhaseRule> read_phase_rules(const std::vector<std::string>& texts) {
  if (texts.size() > abi::kMaxPhaseRules) {
    throw Failure("--phase-marker may be given " + std::to_string(abi::kMaxPhaseRules) +
                  " times at most. Join patterns with |.");
  }
  std::vector<abi::PhaseRule> rules;
  for (const std::string& text : texts) {
    try {
      rules.push_back(read_rule(text));
    } catch (const std::invalid_argument& error) {
      throw Failure("--phase-marker " + text + ": " + error.what() +
                    ". Give PHASE=REGEX, such as 'decode=^step_\\d+$'.");
    }
  }
  return rules;
}

}  // namespace lmprof::record
