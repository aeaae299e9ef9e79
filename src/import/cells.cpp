// Classifies and parses a power log's cells, with either a decimal point or a decimal comma.
#include "import/cells.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>

#include "import/text_file.h"

namespace lmprof::import {
namespace {

bool holds_clock(std::string_view cell) {
  const std::size_t colon = cell.find(':');
  return colon != 0 && colon != std::string_view::npos && cell.find(':', colon + 1) <= colon + 3 &&
         is_digit(cell[colon - 1]) && is_digit(cell[colon + 1]);
}

}  // namespace

CellKind kind_of(std::string_view cell) {
  if (holds_clock(cell)) return CellKind::kClock;
  const std::optional<NumberText> number = split_number(cell);
  if (!number) return CellKind::kText;
  return number->unit.empty() ? CellKind::kNumber : CellKind::kQuantity;
}

bool is_missing(std::string_view cell) {
  static const std::set<std::string_view> kWords = {
      "na", "n/a", "#n/a", "[n/a]", "nan", "-nan", "null", "none", "inf", "-inf", "ol", "overload"};
  const bool is_formula_error = cell.starts_with('#') && cell.ends_with('!');
  return is_formula_error || cell.find_first_not_of('-') == std::string_view::npos ||
         kWords.contains(lowered(cell));
}

std::optional<NumberText> split_number(std::string_view cell) {
  // An apostrophe or any kind of space may separate thousands.
  constexpr std::string_view kNumberBytes = "0123456789+-.,'eE \u00a0\u202f";
  const std::string_view start = cell.substr(0, cell.find_first_not_of(kNumberBytes));
  const std::size_t end = start.find_last_of(kDigits) + 1;
  if (end == 0 || cell[0] == 'e' || cell[0] == 'E') return std::nullopt;
  return NumberText{cell.substr(0, end), trimmed(cell.substr(end))};
}

std::optional<char> decimal_mark_of(std::string_view digits) {
  const std::size_t first = digits.find_first_of(".,");
  const std::size_t last = digits.find_last_of(".,");
  if (last == std::string_view::npos) return std::nullopt;
  const char mark = digits[last];
  if (digits[first] != mark) return mark;
  if (first != last) return mark == '.' ? ',' : '.';  // a repeated mark separates thousands
  const std::size_t start = digits.find_first_not_of("+-");
  const bool may_separate_thousands =
      digits.size() - last == 4 && last > start && last - start <= 3 && digits[start] != '0';
  return may_separate_thousands ? std::nullopt : std::optional(mark);
}

std::optional<long double> value_of(std::string_view cell, Unit column_unit, char column_mark) {
  const std::optional<NumberText> text = split_number(cell);
  if (!text) return std::nullopt;
  const std::optional<Unit> unit = text->unit.empty() ? column_unit : unit_in(text->unit);
  if (!unit || unit->dimension != column_unit.dimension) return std::nullopt;

  const char mark = decimal_mark_of(text->digits).value_or(column_mark);
  std::string plain;
  for (const char character : text->digits) {
    if (character == mark) plain += '.';
    if (is_digit(character) || contains("+-eE", {&character, 1})) plain += character;
  }
  char* end = nullptr;
  const long double number = std::strtold(plain.c_str(), &end);
  if (*end != '\0' || !std::isfinite(number)) return std::nullopt;
  return number * unit->scale;
}

}  // namespace lmprof::import
