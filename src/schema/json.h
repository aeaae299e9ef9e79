// The JSON type that all of lmprof's output uses, and conversions to it.
#pragma once

#include <nlohmann/json.hpp>

#include "analysis/summary.h"

namespace lmprof::schema {

using Json = nlohmann::ordered_json;

// The format's version, which every JSON output has in its `schema` field.
inline constexpr int kSchema = 1;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json json_of(const analysis::Value& value);

// Replaces invalid UTF-8, which names from other programs may hold. An indent of -1 gives one line.
std::string json_text(const Json& value, int indent = -1);

}  // namespace lmprof::schema
