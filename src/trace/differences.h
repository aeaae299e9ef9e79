// Rewrites a chunk's records so that they compress better, and back. Times and phases become
// differences from the last ones, and the durations in a graph's run differences from its usual
// ones. docs/internals/trace-format.md has the rules.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace lmprof::trace {

// Both give no value if a record is cut, or the result would be longer than `most_bytes`.
std::optional<std::string> take_differences(std::string_view records, std::size_t most_bytes);
std::optional<std::string> undo_differences(std::string_view records, std::size_t most_bytes);

}  // namespace lmprof::trace
