// Adds up kernel times by batch and op, in the same pass over the trace that makes its Summary.
#include "analysis/batch_costs.h"

#include <map>
#include <numeric>

#include "analysis/analyzer.h"
#include "analysis/classifier/classifier.h"
#include "analysis/event_times.h"
#include "engines/ops.h"

namespace lmprof::analysis {
namespace {

Growth growth_of(const trace::Kernel& kernel, const std::optional<engines::CacheUse>& cache,
                 const trace::Definitions& defined) {
  if (kernel.op == trace::StringId{} || kernel.inputs.empty() || kernel.output.dims.empty() ||
      kernel.opaque)
    return Growth::kUnknown;
  if (cache) return cache->skips_masked ? Growth::kMaskedAttention : Growth::kPaddedAttention;
  const engines::OpTraits traits = engines::traits_of(defined[kernel.op]);
  if (traits.attends ||
      (traits.multiplies && engines::part_by_names(kernel, defined) == engines::Part::kAttention))
    return Growth::kUnknown;
  const std::vector<std::uint64_t>& dims = kernel.output.dims;
  const std::uint64_t rows = (dims.size() > 1 ? dims[1] : 1) * (dims.size() > 2 ? dims[2] : 1);
  return rows <= 1 ? Growth::kNone : Growth::kTokens;
}

class BatchCollector {
 public:
  explicit BatchCollector(trace::Reader& reader) : reader_(&reader), analyzer_(reader, {}) {}

  BatchCosts collect() {
    Classifier classifier(*reader_);
    while (std::optional<trace::Event> event = classifier.next()) {
      if (const auto* run = std::get_if<trace::GraphRun>(&*event)) add(*run);
      if (const auto* span = std::get_if<trace::KernelSpan>(&*event))
        add(span->phase, span->kernel, duration_ms(*reader_, *span));
      const std::size_t known = analyzer_.log().phases().size();
      const auto* begin = std::get_if<trace::PhaseBegin>(&*event);
      const trace::PhaseId id = begin != nullptr ? begin->phase : 0;
      analyzer_.add(std::move(*event));
      if (analyzer_.log().phases().size() > known) places_[id] = known;
    }
    costs_.summary = analyzer_.finish();
    const Phases& phases = analyzer_.log().phases();
    ms_.resize(phases.size());
    for (std::size_t place = 0; place < phases.size(); ++place)
      add_batch(phases[place], ms_[place]);
    return std::move(costs_);
  }

 private:
  // In order of the groups, and only those that a phase has.
  using GroupTimes = std::vector<std::pair<std::size_t, double>>;

  std::size_t place_of(const OpGroup& group) {
    const auto [entry, is_new] = group_places_.try_emplace(group, costs_.groups.size());
    if (is_new) costs_.groups.push_back(group);
    return entry->second;
  }

  void add(trace::PhaseId phase, trace::KernelId id, double ms) {
    const auto place = places_.find(phase);
    if (place == places_.end() || id == trace::KernelId{}) return;
    const auto [group, is_new] = groups_.try_emplace(id);
    if (is_new) {
      const trace::Definitions& defined = reader_->definitions();
      const trace::Kernel& kernel = defined[id];
      const std::optional<engines::CacheUse> cache = engines::cache_use_of(kernel, defined);
      group->second = place_of({defined[kernel.op != trace::StringId{} ? kernel.op : kernel.name],
                                defined[kernel.backend], growth_of(kernel, cache, defined)});
      if (cache && !cache->skips_masked)
        costs_.cache_padding = std::gcd(costs_.cache_padding, cache->length);
    }
    ms_.resize(std::max(ms_.size(), place->second + 1));
    GroupTimes& sums = ms_[place->second];
    auto sum = std::ranges::lower_bound(sums, group->second, {}, &GroupTimes::value_type::first);
    if (sum == sums.end() || sum->first != group->second) sum = sums.emplace(sum, group->second, 0);
    sum->second += ms;
  }

  void add(const trace::GraphRun& run) {
    if (run.lane != 0) return;
    const double ms_per_tick = time_of(*reader_, run).ns_per_tick / kNsPerMs;
    if (ms_per_tick == 0) return;
    const std::vector<trace::KernelId>& kernels = reader_->definitions()[run.graph].kernels;
    for (std::size_t place = 0; place < kernels.size(); ++place)
      add(run.phase, kernels[place], static_cast<double>(run.durations[place]) * ms_per_tick);
  }

  void add_batch(const Phase& phase, const GroupTimes& sums) {
    const std::string label = label_of(phase, reader_->definitions());
    const bool is_usable = (label == kPrefill || (label == kDecode && phase.tokens == 1)) &&
                           phase.sequences.size() == 1 && phase.tokens > 0 &&
                           phase.sequences[0].depth >= 0 && !phase.untouched && !phase.is_auxiliary;
    if (!is_usable) return;
    BatchCost& batch =
        costs_.batches.emplace_back(BatchCost{phase.segment, label == kPrefill, phase.tokens,
                                              phase.sequences[0].depth, phase.total_ms()});
    batch.padding = phase.padding;
    double ops_ms = 0;
    for (const auto& [group, ms] : sums) ops_ms += ms;
    // Kernels that ran side by side share the time that they took together.
    const double scale = ops_ms > batch.total_ms ? batch.total_ms / ops_ms : 1;
    for (const auto& [group, ms] : sums) {
      if (ms > 0) batch.ms.emplace_back(group, ms * scale);
    }
    batch.ms.emplace_back(place_of({}), batch.total_ms - ops_ms * scale);
  }

  trace::Reader* reader_;
  Analyzer analyzer_;
  std::unordered_map<trace::PhaseId, std::size_t> places_;
  std::unordered_map<trace::KernelId, std::size_t> groups_;
  std::map<OpGroup, std::size_t> group_places_;
  std::vector<GroupTimes> ms_;  // by phase
  BatchCosts costs_;
};

}  // namespace

BatchCosts cost_batches(trace::Reader& reader) { return BatchCollector(reader).collect(); }

}  // namespace lmprof::analysis
