// Converts the times of trace events from ticks to intervals and durations on the host's clock.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <string_view>

#include "analysis/intervals.h"
#include "trace/reader.h"

namespace lmprof::analysis {

template <class Timed>
Interval interval_of(const trace::Reader& reader, const Timed& event) {
  const double begin = reader.to_ns(event.track, event.begin);
  return {begin, std::max(begin, reader.to_ns(event.track, event.begin + event.duration))};
}

// A device's work lasts what the device says, however its clock is fitted to the host's.
template <class Timed>
double duration_ms(const trace::Reader& reader, const Timed& event) {
  return (reader.is_queue(event.track) ? static_cast<double>(event.duration)
                                       : interval_of(reader, event).length()) /
         kNsPerMs;
}

// A kernel's own time, without that of the kernels that it called.
inline double duration_ms(const trace::Reader& reader, const trace::KernelSpan& span) {
  const double ms = duration_ms<trace::KernelSpan>(reader, span);
  if (span.inner == 0) return ms;
  if (span.inner >= span.duration) return 0;
  return ms * static_cast<double>(span.duration - span.inner) / static_cast<double>(span.duration);
}

// False for a device's work while that device's clock is unknown.
template <class Timed>
bool can_place(const trace::Reader& reader, const Timed& event) {
  return !reader.is_queue(event.track) ||
         !std::isinf(reader.place_device_time(event.track, event.begin).error_ns);
}

// A run of a graph is short, so one rate serves for all of its kernels.
struct RunTime {
  Interval whole;
  double ns_per_tick = 0;
};
inline RunTime time_of(const trace::Reader& reader, const trace::GraphRun& run) {
  const trace::Ticks ticks =
      std::accumulate(run.durations.begin(), run.durations.end(), trace::Ticks{0});
  const Interval whole{reader.to_ns(run.track, run.begin),
                       reader.to_ns(run.track, run.begin + ticks)};
  return {whole, ticks > 0 ? whole.length() / static_cast<double>(ticks) : 0};
}

// The span's category in timelines. No value for kResultUnclaimed, which shows as its phase's
// pause.
inline std::optional<std::string_view> category_of(const trace::Span& span) {
  // By trace::SpanKind.
  constexpr std::array<std::string_view, 5> kCategories = {"step", "marker", "unobserved", "wait",
                                                           "build"};
  const auto kind = static_cast<std::size_t>(span.kind);
  return kind < kCategories.size() ? std::optional(kCategories[kind]) : std::nullopt;
}

}  // namespace lmprof::analysis
