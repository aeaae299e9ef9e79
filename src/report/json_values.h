// Helpers for the JSON that reports and experiments write.
#pragma once

#include "analysis/table.h"
#include "schema/json.h"

namespace lmprof::report {

using schema::Json;
using schema::json_of;
using schema::kSchema;
using schema::or_null;

// A list with an object for each row.
Json json_of(const analysis::Table& table);

// Ends with a newline. An indent of -1 gives one line.
inline std::string text_of(const Json& root, int indent = 2) {
  return schema::json_text(root, indent) + '\n';
}

}  // namespace lmprof::report
