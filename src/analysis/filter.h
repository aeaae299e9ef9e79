// Which phases a report covers. A phase is in or out as a whole, with its kernels.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace lmprof::analysis {

// Includes `from` and excludes `to`.
struct Range {
  double from = 0;
  double to = std::numeric_limits<double>::infinity();
  bool contains(double value) const { return value >= from && value < to; }
};

// What a filter goes by, of the phase that made a token or began a request.
struct Origin {
  std::int64_t token = -1;
  double called_ns = 0;
};

struct Filter {
  std::optional<std::string> phase;
  std::optional<int> segment;
  std::optional<Range> tokens;
  std::optional<Range> time_ns;  // in which a phase begins
  // A TokenRow::request. It leaves out others' batches, and needs `time_ns` for all else.
  std::optional<std::uint32_t> request;

  // Leaves aside the filters on the phase's name and on the request.
  bool has_in_range(int its_segment, Origin origin) const {
    return segment.value_or(its_segment) == its_segment &&
           (!tokens || tokens->contains(static_cast<double>(origin.token))) &&
           (!time_ns || time_ns->contains(origin.called_ns));
  }
};

// Parses "FROM:TO", either of which may be left out. No value if the text is not such a range.
std::optional<Range> parse_token_range(std::string_view text);
// The same in seconds, or with a unit: "1.5:3", "200ms:1s".
std::optional<Range> parse_time_range(std::string_view text);

}  // namespace lmprof::analysis
