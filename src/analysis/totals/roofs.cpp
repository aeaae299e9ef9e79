// Reads the measured limits from a recording's properties, and looks up the bandwidth for a model's
// size.
#include "analysis/totals/roofs.h"

#include <cstdlib>

namespace lmprof::analysis {
namespace {

Peaks figures_of(const Properties& recording, const std::string& group) {
  const auto thousands = [&](const std::string& key) {
    return static_cast<double>(number_of(recording, key).value_or(0)) / 1000;
  };
  Peaks peaks{thousands(group + "memory_mb_per_second"), thousands(group + "float_mflops"),
              thousands(group + "int8_mops")};
  const std::string ladder = group + "streaming_mb_per_second.";
  for (auto rung = recording.lower_bound(ladder);
       rung != recording.end() && rung->first.starts_with(ladder); ++rung) {
    const std::int64_t bytes = std::strtoll(&rung->first[ladder.size()], nullptr, 10);
    if (bytes > 0 && thousands(rung->first) > 0) peaks.streaming[bytes] = thousands(rung->first);
  }
  return peaks;
}

std::optional<Peaks> peaks_of(const Properties& recording, const std::string& group) {
  const Peaks peaks = figures_of(recording, group);
  return peaks.memory_gb_per_second > 0 && peaks.float_gflops > 0 ? std::optional(peaks)
                                                                  : std::nullopt;
}

// More bytes never stream faster, so the nearest measured size at or below `bytes` gives a limit
// that holds. Where a larger size measured faster, the smaller one's measurement was disturbed.
RoofRange roofs_of(const Peaks& peaks, std::int64_t cores, double bytes) {
  auto rung = peaks.streaming.upper_bound(whole_number(bytes));
  const bool was_measured = rung != peaks.streaming.begin();
  if (was_measured) --rung;
  Roof roof{cores, peaks.memory_gb_per_second, peaks.float_gflops, peaks.int8_gops};
  for (; rung != peaks.streaming.end(); ++rung)
    roof.gb_per_second = std::max(roof.gb_per_second, rung->second);
  RoofRange range{roof, roof};
  if (!was_measured) range.highest.gb_per_second = kNever;
  return range;
}

// Cores share the memory, and hardware threads a core, so they may reach less than their sum.
Roof roof_of_some(std::int64_t cores, const Roof& one, const Roof& all) {
  const auto times = static_cast<double>(cores);
  return {cores, std::min(times * one.gb_per_second, all.gb_per_second),
          std::min(times * one.float_gflops, all.float_gflops),
          std::min(times * one.int8_gops, all.int8_gops)};
}

}  // namespace

std::optional<Limits> limits_of(const Properties& recording) {
  const std::optional<Peaks> all = peaks_of(recording, "limits.");
  const std::int64_t cores = number_of(recording, "limits.cores").value_or(0);
  if (!all || cores <= 0) return std::nullopt;
  Limits limits{*all, std::nullopt, cores, peaks_of(recording, "limits.one_core.")};
  if (const auto bytes = number_of(recording, "limits.cache_bytes"))
    limits.cache_bytes = static_cast<double>(*bytes);
  return limits;
}

void add_peaks(const Properties& recording, Gpu& gpu) {
  // A driver doesn't state the cache, which has up to 128 MiB on NVIDIA's cards.
  constexpr std::int64_t kPastCache = std::int64_t{256} << 20;
  // Cards of one name share their figures. The second is called "<name> #2".
  const std::string group = "limits.gpu." + gpu.name.substr(0, gpu.name.rfind(" #")) + ".";
  const std::int64_t stated = number_of(recording, group + "stated_mb_per_second").value_or(0);
  Peaks peaks{.streaming = figures_of(recording, group).streaming};
  gpu.states_its_peak = stated > 0;
  if (stated > 0) peaks.streaming = {{kPastCache, static_cast<double>(stated) / 1000}};
  if (peaks.streaming.empty()) return;
  peaks.memory_gb_per_second = peaks.streaming.rbegin()->second;
  gpu.peaks = peaks;
}

std::optional<Roof> roof_for(const Gpu& gpu, double model_bytes) {
  if (!gpu.peaks) return std::nullopt;
  const Roof roof = roofs_of(*gpu.peaks, 0, model_bytes).highest;
  return roof.gb_per_second < kNever ? std::optional(roof) : std::nullopt;
}

RoofRange roofs_for(const Limits& limits, std::int64_t threads, double model_bytes) {
  RoofRange all = roofs_of(limits, limits.cores, model_bytes);
  if (limits.streaming.empty()) {
    // Traces of lmprof 0.1 have only the cache's stated size. That gives just an upper bound, since
    // a virtual machine states the whole of a cache that it shares.
    const double saved = std::max(0.0, limits.cache_bytes.value_or(0));
    if (model_bytes > saved)
      all.highest.gb_per_second = limits.memory_gb_per_second / (1 - saved / model_bytes);
  }
  if (!limits.one_core || threads <= 0 || threads >= limits.cores) return all;
  // Each thread's part of the model may fit its core's own cache.
  const RoofRange one = roofs_of(*limits.one_core, 1, model_bytes / static_cast<double>(threads));
  return {roof_of_some(threads, one.lowest, all.lowest),
          roof_of_some(threads, one.highest, all.highest)};
}

}  // namespace lmprof::analysis
