// Finding: each token attends to all before it, so tokens slow down as the context fills.
#include "analysis/findings/checks.h"
#include "facts/facts.h"

namespace lmprof::analysis::findings {
namespace {

struct Point {
  double depth;
  double ms;
};

// The slope of latency over depth, in ms per position, through the medians of the shallowest and
// the deepest third of the tokens. No value unless those lie far apart, with the middle third
// between them.
std::optional<double> slope_of(std::vector<Point> tokens) {
  if (tokens.size() < 30) return std::nullopt;
  std::sort(tokens.begin(), tokens.end(),
            [](const Point& left, const Point& right) { return left.depth < right.depth; });
  const auto third = [&](std::size_t number) {
    const auto part =
        std::span<const Point>(tokens).subspan(number * (tokens.size() / 3), tokens.size() / 3);
    return Point{median_of(part, std::mem_fn(&Point::depth)),
                 median_of(part, std::mem_fn(&Point::ms))};
  };
  const Point low = third(0);
  const Point middle = third(1);
  const Point high = third(2);
  if (high.depth < low.depth + 256 || middle.ms <= low.ms || middle.ms >= high.ms)
    return std::nullopt;
  return (high.ms - low.ms) / (high.depth - low.depth);
}

bool clock_held(const Evidence& run) {
  const auto quantity = run.uses_gpu_in(kDecode) ? trace::quantities::kGpuFrequency
                                                 : trace::quantities::kCpuFrequency;
  const SensorTotal* clock = highest_of(run.totals.sensors, quantity, kDecode);
  return clock != nullptr && clock->mean >= 0.95 * clock->max.value_or(0);
}

// The other kind of attention may take several times as long for a prompt, so it is advised only
// where decode outweighs that. An 8-bit cache helps where 16-bit floats must be converted one by
// one, but doubles a prompt's attention.
engines::Change change_for(const Evidence& run, double cost_ms) {
  const std::string built = run.text(facts::kBuiltForFeatures);
  const bool converts_slowly = built.starts_with("sse") && built.find("avx") == std::string::npos;
  if (run.text(facts::kFlashAttention) == "on" && run.text(facts::kKeyCacheType) == "f16" &&
      converts_slowly && !run.uses_gpu_in(kDecode) &&
      cost_ms > 2 * run.fused_attention_ms(kPrefill))
    return kQuantisedCache;
  return cost_ms > 8 * run.phase(kPrefill).total_ms && run.text(facts::kValueCacheType) == "f16"
             ? kSwitchAttention
             : kShorterContext;
}

}  // namespace

Result context_growth(const Evidence& run) {
  std::vector<Point> tokens;
  double depth_sum = 0;
  double batches = 0;
  for (const BatchRow* each : run.rows.batches) {
    const BatchRow& batch = *each;
    if (batch.phase != kDecode || !batch.depth) continue;
    if (batch.tokens == 1) tokens.push_back({static_cast<double>(*batch.depth), batch.total_ms});
    depth_sum += *batch.depth;
    ++batches;
  }
  const PhaseTotal& decode = run.phase(kDecode);
  const double depth = ratio(depth_sum, batches);
  // KV caches are padded to this length, so below it attention's time doesn't depend on the depth.
  constexpr double kShallow = 256;
  if (depth < kShallow) return std::nullopt;

  const double attention_ms = run.kernels_ms([](const KernelTotal& kernel) {
    return kernel.phase == kDecode && traits_of(kernel).attends;
  });
  const std::optional<double> slope = slope_of(std::move(tokens));
  // Heat slows tokens too, so the fit alone counts only where the clock is known to have held.
  const double cost_ms = attention_ms > 0           ? attention_ms
                         : slope && clock_held(run) ? *slope * depth_sum
                                                    : 0;
  if (cost_ms < decode.total_ms / 5 || !run.is_significant(cost_ms)) return std::nullopt;
  const double us_a_position = 1000 * slope.value_or(cost_ms / depth_sum);
  return Finding{.title = "The context slows each token",
                 .message = fmt::format("At a mean depth of {:.0f} tokens, {} takes {:.0f}% of "
                                        "decode. Each 1,000 more add about {:.2f} ms to a token.",
                                        depth, attention_ms > 0 ? "attention" : "the context",
                                        100 * cost_ms / decode.total_ms, us_a_position),
                 .remedy = {change_for(run, cost_ms)},
                 .cost_ms = cost_ms,
                 .evidence = {{"mean_depth", depth}, {"ms_per_1000_positions", us_a_position}}};
}

}  // namespace lmprof::analysis::findings
