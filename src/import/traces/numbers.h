// Parses the numbers in the text of another tool's trace.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace lmprof::import {

// Beyond this, the difference of two times or a time plus a duration could overflow.
inline constexpr std::int64_t kLatestNs = 3'000'000'000'000'000'000;

// Gives nothing unless all of the text is a whole number from 0 to kLatestNs.
std::optional<std::int64_t> whole_number(std::string_view text);

// Exact to the nanosecond. Gives nothing if the text is no number, or exceeds kLatestNs.
std::optional<std::int64_t> microseconds_as_ns(std::string_view text);

// The whole numbers in a list such as "[4, 1, 1]" or "[4.0, 1.0]". Fractions are dropped.
std::vector<std::uint64_t> numbers_in(std::string_view list);

}  // namespace lmprof::import
