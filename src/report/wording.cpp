#include "report/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace lmprof::report {
namespace {

using analysis::ColumnKind;
using analysis::Value;

// The length of the UTF-8 character that starts the text, or 0 if there is none.
std::size_t character_length(std::string_view text) {
  const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(text[index]); };
  if (byte(0) < 0x80) return 1;
  const std::size_t length = byte(0) >= 0xf0 ? 4 : byte(0) >= 0xe0 ? 3 : 2;
  if (byte(0) < 0xc2 || byte(0) > 0xf4 || text.size() < length) return 0;
  char32_t code = byte(0) & (0xffU >> (length + 1));
  for (std::size_t index = 1; index < length; ++index) {
    if ((byte(index) & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte(index) & 0x3fU);
  }
  const char32_t smallest = length == 4 ? 0x10000 : length == 3 ? 0x800 : 0xa0;
  return code >= smallest && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length : 0;
}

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
    const std::size_t length = character_length(text);
    const bool is_control = length == 1 && (text[0] < ' ' || text[0] == '\x7f');
    result += length == 0 || is_control ? "?" : text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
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

analysis::Table without_idle_columns(analysis::Table table) {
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
    if (!says_nothing) continue;
    table.columns.erase(table.columns.begin() + column);
    for (auto& row : table.rows) row.erase(row.begin() + column);
  }
  return table;
}

}  // namespace lmprof::report
