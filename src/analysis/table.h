// Rows of values, which every output format can print. A report's tables get their columns from the
// declarations in src/schema.
#pragma once

#include <algorithm>
#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/summary.h"

namespace lmprof::analysis {

enum class ColumnKind { kText, kInteger, kMilliseconds, kPercent, kRate, kBytes, kNumber, kFlag };

struct Column {
  std::string key;    // in JSON, CSV and SQL
  std::string title;  // in tables for people, which leave out untitled columns
  ColumnKind kind = ColumnKind::kText;
  // For the manual.
  const char* unit = "";
  const char* meaning = "";
};

struct Table {
  std::vector<Column> columns;
  std::vector<std::vector<Value>> rows;

  std::size_t place_of(std::string_view key) const {
    return std::ranges::find(columns, key, &Column::key) - columns.begin();
  }
};

inline Value cell(const std::string& text) { return text.empty() ? Value() : Value(text); }
inline Value cell(double number) { return number; }
Value cell(std::integral auto number) { return static_cast<std::int64_t>(number); }
template <class T>
Value cell(const std::optional<T>& value) {
  return value ? cell(*value) : Value();
}

template <class... Cells>
std::vector<Value> row(const Cells&... cells) {
  return {cell(cells)...};
}

}  // namespace lmprof::analysis
