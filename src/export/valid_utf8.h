// Mends names from other programs for the formats whose text must be UTF-8.
#pragma once

#include <algorithm>
#include <string>

#include "schema/json.h"

namespace lmprof::exporters {

inline std::string valid_utf8(const std::string& text) {
  if (std::none_of(text.begin(), text.end(), [](char byte) { return (byte & 0x80) != 0; }))
    return text;
  return schema::Json::parse(schema::json_text(text)).get<std::string>();
}

}  // namespace lmprof::exporters
