// Finding: the KV cache is far larger than the run needs, and is paid for all the same.
#include "analysis/findings/checks.h"
#include "facts/facts.h"

namespace lmprof::analysis::findings {
namespace {

// A cache is cleared when it is made, which is the last step of loading.
double making_ms(const Evidence& run) {
  const Memory& memory = run.summary.memory;
  if (memory.kv_cache_bytes.value_or(0) < memory.weights_bytes.value_or(kNever)) return 0;
  double ms = 0;
  for (const Phase* phase : run.own_phases()) {
    if (run.defined[phase->name] == kLoad) ms = phase->total_ms();
  }
  return ms;
}

// The mean length of the caches that decode's attention works through, masked or not.
double length_attended(const Evidence& run) {
  double positions = 0;
  double runs = 0;
  const Bucket bucket{run.segment.number, kDecode};
  for (auto entry = run.sums.lower_bound({bucket, {}});
       entry != run.sums.end() && entry->first.first == bucket; ++entry) {
    const trace::Kernel& kernel = run.defined[entry->first.second];
    const auto use = engines::cache_use_of(kernel, run.defined);
    const double keys =
        use ? (use->skips_masked ? 0 : static_cast<double>(use->length))
            : engines::cost_of(kernel, 0, run.defined).value_or(engines::OpCost()).keys;
    if (keys == 0) continue;
    positions += keys * static_cast<double>(entry->second.count);
    runs += static_cast<double>(entry->second.count);
  }
  return ratio(positions, runs);
}

}  // namespace

Result oversized_context(const Evidence& run) {
  // Sequences may share one cache.
  std::map<std::int32_t, double> lengths;
  for (const Phase* phase : run.own_phases()) {
    for (const trace::SequenceTokens& part : phase->sequences) {
      if (part.depth < 0) return std::nullopt;
      lengths[part.sequence] = std::max(lengths[part.sequence], 1.0 * part.depth + part.tokens);
    }
  }
  double used = 0;
  for (const auto& [sequence, length] : lengths) used += length;
  const double attended = length_attended(run);
  const double size = std::max(run.number(facts::kContextSize).value_or(0), attended);
  if (used == 0 || size < 8 * used || size < 1024 || run.is_a_part) return std::nullopt;

  const double load_ms = making_ms(run) * (1 - used / size);
  double attention_ms = 0;
  for (const PartTotal& part : run.totals.parts) {
    if (part.part == engines::Part::kAttention && part.phase && attended > size / 2)
      attention_ms += part.total_ms * (1 - used / attended);
  }
  const double cost_ms = load_ms + attention_ms;
  if (cost_ms < run.busy_ms / 4 || cost_ms < 300) return std::nullopt;
  return Finding{
      .title = "The context is far larger than its use",
      .message = fmt::format("It has room for {:.0f} tokens, and held {:.0f}. ", size, used) +
                 (attention_ms > load_ms
                      ? "Attention works through the empty part too."
                      : fmt::format("Its KV cache of {:.0f} MiB is cleared while loading.",
                                    run.summary.memory.kv_cache_bytes.value_or(0) / (1 << 20))),
      .remedy = {kSmallerCache},
      .cost_ms = cost_ms,
      .evidence = {{"context_tokens", size}, {"used_tokens", used}},
      .paid_by = attention_ms == 0 ? kLoad : nullptr};
}

}  // namespace lmprof::analysis::findings
