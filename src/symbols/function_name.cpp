// Demangles with the C++ runtime, and shortens the result.
#include "symbols/function_name.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string_view>

namespace lmprof::symbols {
namespace {

constexpr std::size_t kLongestName = 120;

// The length of the start of `text` whose brackets and spaces are part of a name. 0 if it has none.
std::size_t literal_part(std::string_view text) {
  for (const std::string_view literal :
       {"(anonymous namespace)", "operator()", "operator<=>", "operator<<", "operator>>",
        "operator->", "operator<", "operator>", "operator "}) {
    if (text.starts_with(literal)) return literal.size();
  }
  return 0;
}

// Template arguments that are nested in more than `deepest` others become "...".
std::string without_signature(std::string_view text, int deepest) {
  std::string name;
  int parentheses = 0;
  int templates = 0;
  while (!text.empty()) {
    const std::size_t literal = literal_part(text);
    const std::string_view piece = text.substr(0, std::max<std::size_t>(literal, 1));
    text.remove_prefix(piece.size());
    if (piece == "(" || piece == ")") {
      parentheses += piece == "(" ? 1 : -1;
      for (const std::string_view qualifier : {" const", " volatile", " &&", " &"}) {
        if (piece == ")" && text.starts_with(qualifier)) text.remove_prefix(qualifier.size());
      }
      continue;
    }
    if (parentheses > 0) continue;
    if (piece == ">") --templates;
    if (piece == " " && templates == 0 && !text.starts_with('<')) {
      name.clear();  // all before it was the return type
    } else if (templates <= deepest && (piece != " " || !text.starts_with('>'))) {
      name += piece;
    }
    if (piece == "<" && templates++ == deepest) name += "...";
  }
  return name;
}

}  // namespace

std::string function_name(const std::string& symbol) {
  // A version follows an "@". In a C++ name, a "." starts the mark of a copy, such as ".cold".
  const bool is_mangled = symbol.starts_with("_Z");
  const std::string plain = symbol.substr(0, symbol.find_first_of(is_mangled ? "@." : "@"));
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      is_mangled ? abi::__cxa_demangle(plain.c_str(), nullptr, nullptr, nullptr) : nullptr,
      &std::free);
  if (!demangled) return symbol.substr(0, std::min(symbol.find('@'), 2 * kLongestName));
  std::string name;
  for (const int deepest : {100, 1, 0}) {
    name = without_signature(demangled.get(), deepest);
    if (name.size() <= kLongestName) break;
  }
  return name.substr(0, 2 * kLongestName);
}

}  // namespace lmprof::symbols
