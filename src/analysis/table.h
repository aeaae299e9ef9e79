// Rows of values, which every output format can print.
#pragma once

#include <concepts>
#include <string>
#include <vector>

#include "analysis/summary.h"

namespace lmprof::analysis {

enum class ColumnKind { kText, kInteger, kMilliseconds, kPercent, kRate, kBytes, kNumber };

struct Column {
  std::string key;  // in JSON and CSV
  std::string title;
  ColumnKind kind = ColumnKind::kText;
};

struct Table {
  std::vector<Column> columns;
  std::vector<std::vector<Value>> rows;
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
