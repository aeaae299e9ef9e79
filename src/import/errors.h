// How the readers refuse a file. Each message gives the cause and then the fix.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string_view>
#include <utility>

namespace lmprof::import {

// Throws std::runtime_error with the formatted message.
template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  throw std::runtime_error(fmt::format(message, std::forward<Arguments>(arguments)...));
}

// For a file that exceeds one of the limits in trace/limits.h.
[[noreturn]] inline void refuse_past_limit(std::string_view what, std::size_t limit,
                                           std::string_view unit, std::string_view fix) {
  refuse("{} is past the limit of {} {}. {}", what, limit, unit, fix);
}

[[noreturn]] inline void refuse_cell(std::size_t row, std::string_view cell,
                                     std::string_view cause) {
  refuse("row {} holds \"{}\", {}", row, cell, cause);
}

}  // namespace lmprof::import
