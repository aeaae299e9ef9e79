// What all of lmprof's JSON has in common.
#pragma once

#include <nlohmann/json.hpp>

#include "analysis/table.h"

namespace lmprof::report {

using Json = nlohmann::ordered_json;

inline constexpr int kSchema = 1;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json json_of(const analysis::Value& value) {
  return std::visit(
      []<class T>(const T& held) {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return Json();
        } else {
          return Json(held);
        }
      },
      value);
}

// An object for each row.
inline Json json_of(const analysis::Table& table) {
  Json rows = Json::array();
  for (const auto& cells : table.rows) {
    Json row = Json::object();
    for (std::size_t column = 0; column < cells.size(); ++column) {
      row[table.columns[column].key] = json_of(cells[column]);
    }
    rows.push_back(std::move(row));
  }
  return rows;
}

// Names from other programs need not be UTF-8. An indent of -1 gives one line.
inline std::string text_of(const Json& root, int indent = 2) {
  return root.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace lmprof::report
