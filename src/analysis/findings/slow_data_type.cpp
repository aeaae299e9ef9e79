// Finding: the weights have a type that this CPU, or this build, has no fast kernel for.
#include "analysis/findings/checks.h"
#include "facts/facts.h"

namespace lmprof::analysis::findings {
namespace {

using Multiplications = std::vector<Evidence::Multiplication>;

// Many models mix types, so one run may show that a type with more bits is faster.
Result slower_than_wider_type(const Evidence& run, const Multiplications& all) {
  std::map<std::string, Roofline> in_decode;
  double flops = 0;
  for (const auto& [phase, sum, one, is_on_blas] : all) {
    if (phase != kDecode || is_on_blas || one.weight_type == trace::StringId{}) continue;
    in_decode[run.defined[one.weight_type]].add(sum->roofline);
    flops += sum->roofline.flops;
  }
  const auto best = std::ranges::max_element(in_decode, {}, [&](const auto& type) {
    return type.second.flops >= flops / 20 ? type.second.gflops_per_second() : 0;
  });
  if (best == in_decode.end()) return std::nullopt;
  const Roofline& fast = best->second;
  std::map<std::string, double> lost_ms;
  double cost_ms = 0;
  for (const auto& [phase, sum, one, is_on_blas] : all) {
    const auto own = in_decode.find(run.defined[one.weight_type]);
    if (own == in_decode.end() || is_on_blas) continue;
    const double speed = own->second.gflops_per_second() / fast.gflops_per_second();
    if (speed > 0.7 ||
        own->second.streamed_bytes / own->second.flops > fast.streamed_bytes / fast.flops)
      continue;
    lost_ms[own->first] += sum->total_ms * (1 - speed);
    cost_ms += sum->total_ms * (1 - speed);
  }
  if (cost_ms < run.busy_ms / 5 || !run.is_significant(cost_ms)) return std::nullopt;
  const std::string& slow =
      std::ranges::max_element(lost_ms, {}, [](const auto& type) { return type.second; })->first;
  const double rate = in_decode.at(slow).gflops_per_second();
  return Finding{
      .title = "Fewer bits are slower here",
      .message = fmt::format("In decode, weights of type {} are multiplied at {:.1f} GFLOP/s, and "
                             "the larger {} at {:.1f}. This build has no fast kernel for {}.",
                             slow, rate, best->first, fast.gflops_per_second(), slow),
      .remedy = {.change = kOtherWeightType, .type = best->first},
      .cost_ms = cost_ms,
      .evidence = {{"gflops_per_second", rate},
                   {"other_types_gflops_per_second", fast.gflops_per_second()}}};
}

// 32-bit floats take twice the reading, which counts against the gain.
Result slow_half_floats(const Evidence& run, const Multiplications& all) {
  // What they reach of the peaks: `scripts/bench advice` checks the result.
  constexpr double kOfArithmetic = 0.5;
  constexpr double kOfBandwidth = 0.65;
  Roofline halves;
  double wider_ms = 0;
  std::string type;
  for (const auto& [phase, sum, one, is_on_blas] : all) {
    const Roofline& roofline = sum->roofline;
    if (one.arithmetic != engines::Arithmetic::kHalf || is_on_blas || !roofline.limit_ms ||
        one.weight_type == trace::StringId{})
      continue;
    halves.add(roofline);
    wider_ms +=
        std::max(roofline.flops / (kOfArithmetic * roofline.roof.float_gflops),
                 2 * roofline.streamed_bytes / (kOfBandwidth * roofline.roof.gb_per_second)) /
        1e6;
    type = run.defined[one.weight_type];
  }
  // An engine that states its features is slow for the lack of those, whatever the type.
  if (halves.counted_ms < 2 * wider_ms || !run.is_significant(halves.counted_ms - wider_ms) ||
      !run.text(facts::kBuiltForFeatures).empty())
    return std::nullopt;
  return Finding{.title = "16-bit floats are slow on this CPU",
                 .message = fmt::format("Multiplications in {} reach {:.1f} GFLOP/s, where these "
                                        "cores do up to {:.0f} in 32 bits.",
                                        type, halves.gflops_per_second(), halves.roof.float_gflops),
                 .remedy = {kWiderFloats},
                 .cost_ms = halves.counted_ms - wider_ms,
                 .evidence = {{"gflops_per_second", halves.gflops_per_second()}}};
}

// The engine says which multiplications unpack their weights to floats by choice. In integers they
// would take the time to read the weights, and that of their arithmetic on top.
Result widened_weights(const Evidence& run, const Multiplications& all) {
  constexpr double kOfArithmetic = 0.3;  // what they reach of the peak
  constexpr double kMsToStart = 0.002;   // a node, and to round its input
  Roofline widened;
  double cost_ms = 0;
  for (const char* name : {kPrefill, kDecode}) {
    Roofline own;
    double integer_ms = 0;
    for (const auto& [phase, sum, one, is_on_blas] : all) {
      if (phase != name || !one.widens_weights || !sum->roofline.limit_ms) continue;
      own.add(sum->roofline);
      integer_ms += kMsToStart * static_cast<double>(sum->count);
    }
    if (!own.is_known()) continue;
    const double gops = kOfArithmetic * std::max(own.roof.int8_gops, own.roof.float_gflops);
    integer_ms += (own.streamed_bytes / own.roof.gb_per_second + own.flops / gops) / 1e6;
    // They would wait for a core as these do.
    const double running = 1 - ratio(run.run_queue_ms(std::array{name}), run.phase(name).total_ms);
    if (running > 0) cost_ms += std::max(0.0, own.counted_ms - integer_ms / running);
    widened.add(own);
  }
  if (!run.is_significant(cost_ms)) return std::nullopt;
  return Finding{.title = "4-bit weights are multiplied as 32-bit floats",
                 .message = fmt::format(
                     "The model doesn't allow 8-bit arithmetic for them. Their "
                     "multiplications take {}, and would take about {} in integers.",
                     time_text(widened.counted_ms), time_text(widened.counted_ms - cost_ms)),
                 .remedy = {kIntegerArithmetic},
                 .cost_ms = cost_ms,
                 .evidence = {{"gflops_per_second", widened.gflops_per_second()}}};
}

// ggml's attention on the CPU takes a prompt's tokens in tiles only if the cache holds floats.
// Otherwise it unpacks the cache anew for each token, which takes about twice as long:
// `scripts/bench advice` checks it. Decode has no tiles, and may gain from the smaller cache.
Result quantised_cache(const Evidence& run) {
  const std::string keys = run.text(facts::kKeyCacheType);
  const std::string values = run.text(facts::kValueCacheType);
  const auto is_quantised = [](const std::string& type) {
    return type.find('q') != std::string::npos;
  };
  if ((!is_quantised(keys) && !is_quantised(values)) || run.uses_gpu_in(kPrefill))
    return std::nullopt;
  const double attention_ms = run.fused_attention_ms(kPrefill);
  const double cost_ms = attention_ms / 2;
  // Where a build has tiles for such a cache too, attention is nearer to its limit.
  const bool is_unusual =
      std::ranges::any_of(run.summary.account.avoidable, [](const Avoidable& share) {
        return !share.is_usual && share.is_explained_by("long-prompts");
      });
  if (!is_unusual || cost_ms < run.busy_ms / 5 || cost_ms < 200 ||
      cost_ms < 3 * run.fused_attention_ms(kDecode))
    return std::nullopt;
  return Finding{.title = "A quantised KV cache slows prompts",
                 .message = fmt::format(
                     "With keys in {} and values in {}, attention takes {} of prefill's {}.", keys,
                     values, time_text(attention_ms), time_text(run.phase(kPrefill).total_ms)),
                 .remedy = {kFloatCache},
                 .cost_ms = cost_ms,
                 .evidence = {{"attention_ms", attention_ms}},
                 .paid_by = kPrefill};
}

}  // namespace

Result slow_data_type(const Evidence& run) {
  if (run.is_toy()) return std::nullopt;
  const Multiplications all = run.multiplications();
  if (Result found = quantised_cache(run)) return found;
  if (Result found = widened_weights(run, all)) return found;
  const Result found = slower_than_wider_type(run, all);
  return found ? found : slow_half_floats(run, all);
}

}  // namespace lmprof::analysis::findings
