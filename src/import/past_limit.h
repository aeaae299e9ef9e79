// The error for a file that is past one of trace/limits.h.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace lmprof::import {

class PastLimit : public std::runtime_error {
 public:
  PastLimit(const std::string& what, std::size_t limit, std::string_view unit, std::string_view fix)
      : std::runtime_error(what + " is past the limit of " + std::to_string(limit) + " " +
                           std::string(unit) + ". " + std::string(fix)) {}
};

}  // namespace lmprof::import
