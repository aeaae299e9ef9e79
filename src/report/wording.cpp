// Formats numbers, sizes and table cells for people, and makes names safe to print.
#include "report/wording.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace lmprof::report {
namespace {

using analysis::ColumnKind;
using analysis::Value;

std::string size_text(std::int64_t bytes) {
  auto size = static_cast<double>(bytes);
  const char* unit = nullptr;
  for (const char* next : {"KiB", "MiB", "GiB"}) {
    if (size < 1024) break;
    size /= 1024;
    unit = next;
  }
  return unit != nullptr ? figure(size) + " " + unit : std::to_string(bytes) + " B";
}

}  // namespace

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (part.empty()) continue;
    if (!text.empty()) text += separator;
    text += part;
  }
  return text;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(
        reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
    const bool is_printable = length > 0 && utf8proc_category(code) != UTF8PROC_CATEGORY_CC;
    result += is_printable ? text.substr(0, length) : "?";
    text.remove_prefix(is_printable ? length : 1);
  }
  return result;
}

std::string phase_text(const std::optional<std::string>& phase) {
  return phase ? printable(*phase) : "no phase";
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string figure(double value) {
  const double size = std::abs(value);
  if (size == 0) return "0";
  if (size < 0.0005) return "<0.001";
  return fmt::format("{:.{}f}", value, size >= 100 ? 1 : size >= 1 ? 2 : 3);
}

std::string cell_text(const Value& value, ColumnKind kind) {
  if (const auto* text = std::get_if<std::string>(&value)) return printable(*text);
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    return kind == ColumnKind::kBytes ? size_text(*integer) : std::to_string(*integer);
  }
  const auto* number = std::get_if<double>(&value);
  if (number == nullptr) return "-";
  if (kind == ColumnKind::kNumber && (std::abs(*number) >= 1000 || *number == std::round(*number)))
    return fmt::format("{:.0f}", *number);
  return kind == ColumnKind::kPercent ? fmt::format("{:.1f}%", *number) : figure(*number);
}

analysis::Table without_uninformative_columns(analysis::Table table) {
  for (auto column = static_cast<std::ptrdiff_t>(table.columns.size()) - 1; column >= 0; --column) {
    std::set<Value> values;
    for (const auto& row : table.rows) {
      if (values.size() < 3 && row[column] != Value()) values.insert(row[column]);
    }
    const std::string& key = table.columns[column].key;
    if (values.empty()) values.emplace();
    const bool is_same = values.size() == 1;
    const bool says_nothing = is_same && (key == "segment" || *values.begin() == Value() ||
                                          *values.begin() == Value(0.0) ||
                                          (key == "device" && *values.begin() == Value("CPU")));
    if (!says_nothing && !table.columns[column].title.empty()) continue;
    table.columns.erase(table.columns.begin() + column);
    for (auto& row : table.rows) row.erase(row.begin() + column);
  }
  return table;
}

}  // namespace lmprof::report
