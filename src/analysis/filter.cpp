// Parses the ranges of tokens and of time that a report can be limited to.
#include "analysis/filter.h"

#include <cmath>
#include <cstdlib>

namespace lmprof::analysis {
namespace {

std::optional<double> parse_number(std::string_view text) {
  if (text.empty() || text.find_first_not_of("0123456789.") != std::string_view::npos) return {};
  const std::string copy(text);
  char* end = nullptr;
  const double value = std::strtod(copy.c_str(), &end);
  return *end == '\0' ? std::optional(value) : std::nullopt;
}

template <class ParseBound>
std::optional<Range> parse_range(std::string_view text, ParseBound parse_bound) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const Range whole;
  const std::string_view from_text = text.substr(0, colon);
  const std::string_view to_text = text.substr(colon + 1);
  const std::optional<double> from = from_text.empty() ? whole.from : parse_bound(from_text);
  const std::optional<double> to = to_text.empty() ? whole.to : parse_bound(to_text);
  if (!from || !to || *from >= *to) return std::nullopt;
  return Range{*from, *to};
}

}  // namespace

std::optional<Range> parse_token_range(std::string_view text) {
  return parse_range(text, [](std::string_view bound) {
    const std::optional<double> value = parse_number(bound);
    return value && *value == std::floor(*value) ? value : std::nullopt;
  });
}

std::optional<Range> parse_time_range(std::string_view text) {
  return parse_range(text, [](std::string_view bound) {
    double unit_ns = 1e9;
    if (bound.ends_with("ms")) {
      unit_ns = 1e6;
      bound.remove_suffix(2);
    } else if (bound.ends_with('s')) {
      bound.remove_suffix(1);
    }
    const std::optional<double> value = parse_number(bound);
    return value ? std::optional(*value * unit_ns) : std::nullopt;
  });
}

}  // namespace lmprof::analysis
