// Works out how many KV cache positions a token attends to, from its depth and any sliding window.
#include "analysis/totals/attended_positions.h"

#include <iterator>
#include <limits>
#include <sstream>

#include "facts/facts.h"

namespace lmprof::analysis {

AttendedPositions::AttendedPositions(const Phases& phases, std::span<const Properties> of_segments,
                                     const Filter& filter, const trace::Definitions& defined) {
  int segment = 0;
  for (const Properties& properties : of_segments) {
    ++segment;
    const std::int64_t length = number_of(properties, facts::kSlidingWindow).value_or(0);
    if (length <= 0) continue;
    std::istringstream layers(text_of(properties, facts::kSlidingWindowLayers));
    windows_[segment] = {static_cast<double>(length),
                         {std::istream_iterator<std::int32_t>(layers), {}}};
  }
  if (windows_.empty()) return;
  for (const Phase& phase : phases) {
    const auto window = windows_.find(phase.segment);
    if (window == windows_.end() || !is_in_range(phase, filter)) continue;
    const double length = window->second.length;
    Use& use = uses_[{phase.segment, label_of(phase, defined)}];
    for (const trace::SequenceTokens& part : phase.sequences) {
      const double tokens = part.tokens;
      const double within = std::clamp(length - part.depth, 0.0, tokens);
      use.tokens += tokens;
      use.positions += within * (part.depth + (within + 1) / 2) + (tokens - within) * length;
      use.passes_window = use.passes_window || within < tokens;
    }
  }
}

double AttendedPositions::of(std::int32_t layer, std::uint64_t cache_length, const Bucket& bucket,
                             double depth) const {
  constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
  if (std::isnan(depth) || cache_length == 0) return kUnknown;
  if (const auto use = uses_.find(bucket); use != uses_.end() && use->second.passes_window) {
    const std::set<std::int32_t>& layers = windows_.at(bucket.segment).layers;
    if (layers.empty()) return kUnknown;
    if (layers.contains(layer)) return use->second.positions / use->second.tokens;
  }
  const auto length = static_cast<double>(cache_length);
  // A prompt's first micro-batches see less than its mean depth. In decode, a cache that is shorter
  // than the context has a window that the trace doesn't name.
  return depth > length && bucket.phase == kDecode ? kUnknown : std::min(depth, length);
}

}  // namespace lmprof::analysis
