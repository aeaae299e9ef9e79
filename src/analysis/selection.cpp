// Builds the Summary: chooses the phases, scales their work up, and hands it to the account and the
// findings.
#include "analysis/selection.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "analysis/account/books.h"
#include "analysis/classifier/classifier.h"
#include "analysis/findings/findings.h"
#include "analysis/phases/requests.h"
#include "analysis/phases/tokens.h"
#include "analysis/samples/placement.h"
#include "analysis/totals/expert_totals.h"
#include "analysis/totals/roofline.h"
#include "analysis/totals/thinning.h"
#include "analysis/totals/wall_time.h"
#include "facts/facts.h"

namespace lmprof::analysis {
namespace {

// Each segment that is listed has tables of its own, which take about 0.3 MB for a small model.
constexpr int kMaxListedSegments = 10'000;

void note_where_phases_ran(Totals& totals) {
  std::unordered_map<std::string, PhaseTotal*> by_name;
  for (PhaseTotal& phase : totals.phases) by_name.emplace(phase.name, &phase);
  for (const KernelTotal& kernel : totals.kernels) {
    const auto phase = by_name.find(kernel.phase.value_or(""));
    if (phase == by_name.end() || kernel.total_ms <= 0) continue;
    phase->second->uses_gpu |= kernel.device != kHost;
    phase->second->uses_blas |= kernel.backend == "BLAS";
  }
}

std::vector<MarkerTotal> markers_longest_first(std::deque<MarkerTotal> markers) {
  // The keys are sorted apart from the rows, which are slow to move.
  using Key = std::pair<double, MarkerTotal*>;
  std::vector<Key> keys;
  keys.reserve(markers.size());
  for (MarkerTotal& marker : markers) keys.emplace_back(marker.total_ms, &marker);
  std::ranges::stable_sort(keys, [](const Key& left, const Key& right) {
    if (left.first != right.first) return left.first > right.first;
    return std::tie(left.second->name, left.second->domain) <
           std::tie(right.second->name, right.second->domain);
  });
  std::vector<MarkerTotal> rows;
  rows.reserve(keys.size());
  for (const auto& [ms, marker] : keys) rows.push_back(std::move(*marker));
  return rows;
}

BatchRow batch_row(const Phase& phase, const trace::Definitions& defined) {
  BatchRow row{phase.segment,    label_of(phase, defined), phase.time.begin / kNsPerMs,
               phase.total_ms(), phase.known_tokens(),     phase.sequences.size()};
  for (const trace::SequenceTokens& part : phase.sequences) {
    if (part.depth >= 0) row.depth = std::max(row.depth.value_or(0), part.depth);
  }
  row.split = phase.split();
  row.has_ops = !phase.untouched && !phase.is_thinned;
  row.end_ms = phase.time.end / kNsPerMs;
  if (phase.padding > 0) row.padded_tokens = std::uint64_t{phase.tokens} + phase.padding;
  return row;
}

// For each segment, the smallest depth at which it decodes.
std::map<int, std::int32_t> start_depths(std::span<const BatchRow> batches) {
  std::map<int, std::int32_t> smallest;
  for (const BatchRow& batch : batches) {
    if (batch.phase != kDecode || !batch.depth) continue;
    std::int32_t& depth = smallest.try_emplace(batch.segment, *batch.depth).first->second;
    depth = std::min(depth, *batch.depth);
  }
  return smallest;
}

class Selection {
 public:
  Selection(SettledRun& run, WorkTotals& work, const Filter& filter,
            const trace::Definitions& defined)
      : run_(&run), work_(&work), filter_(&filter), defined_(&defined) {}

  Summary summarize();

 private:
  std::vector<const Phase*> choose_phases() const;
  Interval selected_time(std::span<const Phase* const> chosen) const;
  Summary start_summary() const;
  KernelTotals::Sums scale_up_work(const std::vector<const Phase*>& chosen, const Summary& summary);
  std::int64_t threads_of(const Bucket& bucket) const;
  void add_rows(const std::vector<const Phase*>& chosen, Summary& summary);

  Totals add_up_time(const std::vector<const Phase*>& phases, const Summary& summary,
                     std::optional<int> segment) const;
  void add_ops(const KernelTotals::Sums& sums, std::optional<int> segment, Totals& totals) const;
  void add_totals(const std::vector<const Phase*>& chosen, const KernelTotals::Sums& sums,
                  Summary& summary) const;

  void explain(std::span<const Phase* const> chosen, const KernelTotals::Sums& sums,
               const KernelTotals& kernels, WallTime wall_time, Summary& summary) const;
  void explain_without_ops(std::span<const Phase* const> chosen, const WallTime& wall_time,
                           Summary& summary) const;

  SettledRun* run_;
  WorkTotals* work_;
  const Filter* filter_;
  const trace::Definitions* defined_;
  Routines routines_;
};

// Needs `by_kernel_phase` of `totals`.
void Selection::add_ops(const KernelTotals::Sums& sums, std::optional<int> segment,
                        Totals& totals) const {
  totals.kernels = list_kernels(sums, segment, *defined_);
  note_where_phases_ran(totals);
  totals.ops = list_ops(totals);
  totals.parts = list_parts(sums, segment, totals);
  routines_.name(totals.ops, segment);
  work_->devices.add_up(segment, run_->totals.misses_work_outside_phases, totals);
  totals.placement = place_layers(totals);
}

// All that follows from the phases and their tokens, which is the slow part of a long run.
Totals Selection::add_up_time(const std::vector<const Phase*>& phases, const Summary& summary,
                              std::optional<int> segment) const {
  const trace::Definitions& defined = *defined_;
  Totals totals;
  add_up_phases(phases, work_->breakdowns, *filter_, defined, totals);
  if (summary.is_thinned) {
    // An op's share and its time for a token are those of the phases that still have their ops.
    Totals kept;
    add_up_phases(with_detail(phases), work_->breakdowns, *filter_, defined, kept);
    totals.by_kernel_phase = std::move(kept.by_kernel_phase);
  }
  add_latencies(summary.tokens, segment, totals);
  totals.sensors = run_->sensors.over_phases(phases);
  for (PhaseTotal& phase : totals.phases) {
    if (phase.energy_j && summary.energy && summary.energy->idle_w)
      phase.idle_energy_j = *summary.energy->idle_w * phase.total_ms / 1000;
  }
  return totals;
}

// Sets the totals of the whole run, and lists its segments with theirs.
void Selection::add_totals(const std::vector<const Phase*>& chosen, const KernelTotals::Sums& sums,
                           Summary& summary) const {
  const auto with_ops = [&](Totals totals, std::optional<int> segment) {
    add_ops(sums, segment, totals);
    if (!summary.is_thinned) add_phase_rooflines(totals);
    return totals;
  };
  std::map<int, std::vector<const Phase*>> of_segment;
  for (const Phase* phase : chosen) of_segment[phase->segment].push_back(phase);
  const Totals of_all = add_up_time(chosen, summary, std::nullopt);
  summary.totals = with_ops(of_all, std::nullopt);

  const std::map<int, std::int32_t> depths = start_depths(summary.batches);
  const int segment_count = summary.recording.segment_count;
  if (segment_count > kMaxListedSegments && !filter_->segment) {
    summary.recording.notes.push_back(
        fmt::format("The totals cover all {} segments, but tables and findings only the first {}. "
                    "`report --segment` shows any one.",
                    segment_count, kMaxListedSegments));
  }
  for (int place = 1; place <= segment_count + 1; ++place) {
    const int number = place <= segment_count ? place : 0;
    if (number > kMaxListedSegments && number != filter_->segment) continue;
    const std::vector<const Phase*>& own = of_segment[number];
    const bool is_all = own.size() == chosen.size() &&
                        tokens_of_segment(summary.tokens, number).size() == summary.tokens.size();
    Segment segment{
        .number = number,
        .totals = with_ops(is_all ? of_all : add_up_time(own, summary, number), number)};
    if (segment.totals.is_empty()) continue;
    if (number > 0) segment.properties = run_->totals.segment_properties[number - 1];
    segment.is_helper = segment.properties.contains(kServesProperty);
    if (depths.contains(number)) segment.start_depth = depths.at(number);
    summary.segments.push_back(std::move(segment));
  }
}

std::vector<const Phase*> Selection::choose_phases() const {
  std::vector<const Phase*> chosen;
  chosen.reserve(run_->log.phases().size());
  for (const Phase& phase : run_->log.phases()) {
    if (is_in_range(phase, *filter_) && matches_name(phase, *filter_, *defined_))
      chosen.push_back(&phase);
  }
  return chosen;
}

std::int64_t Selection::threads_of(const Bucket& bucket) const {
  if (bucket.segment <= 0) return 0;
  return number_of(run_->totals.segment_properties[bucket.segment - 1],
                   bucket.phase == kDecode ? facts::kThreads : facts::kBatchThreads)
      .value_or(0);
}

void Selection::explain(std::span<const Phase* const> chosen, const KernelTotals::Sums& sums,
                        const KernelTotals& kernels, WallTime wall_time, Summary& summary) const {
  constexpr std::size_t kSlices = 400;
  const bool is_a_part = filter_->phase || filter_->tokens || filter_->time_ns;
  if (summary.is_filtered) {
    const double whole_ms = wall_time.total_ms;
    wall_time = account_for_selection(chosen, run_->log.phases(), *filter_);
    if (!is_a_part) wall_time.total_ms = whole_ms;
    if (chosen.empty() && filter_->time_ns && !filter_->phase && !filter_->tokens)
      wall_time = {.total_ms = selected_time({}).length() / kNsPerMs, .time = selected_time({})};
  }
  const Books books{summary, chosen, sums, run_->sensors, *defined_};
  summary.account.is_of_one_phase = filter_->phase.has_value();
  split_wait(books, wall_time, summary.account);
  summary.account.avoidable = find_avoidable(books);
  summary.account.outliers = find_outliers(books);
  summary.slices = slice_run(books, wall_time.time, kSlices);
  summary.findings = findings::find_all({books, kernels, wall_time, is_a_part});
}

// Findings set ops against their phases, so they would be misled by the ops of only some.
void Selection::explain_without_ops(std::span<const Phase* const> chosen, const WallTime& wall_time,
                                    Summary& summary) const {
  Totals totals = summary.totals;
  std::vector<Segment> segments = summary.segments;
  leave_out_ops(summary);
  explain(chosen, {}, KernelTotals(*defined_), wall_time, summary);
  summary.totals = std::move(totals);
  summary.segments = std::move(segments);
}

// The part of the run that the filter on time leaves. A phase that begins in it counts whole.
Interval Selection::selected_time(std::span<const Phase* const> chosen) const {
  const Interval run = run_->totals.wall_time.time;
  if (!filter_->time_ns) return run;
  const double begin = std::max(run.begin, filter_->time_ns->from);
  Interval time{begin, std::max(begin, std::min(run.end, filter_->time_ns->to))};
  for (const Phase* phase : chosen) time = hull(time, phase->time);
  return time;
}

Summary Selection::start_summary() const {
  const RunTotals& whole = run_->totals;
  Summary summary{
      .recording = whole.recording,
      .is_filtered = filter_->phase || filter_->segment || filter_->tokens || filter_->time_ns,
      .sensors = whole.sensors,
      .energy = whole.energy,
      .why_no_energy = whole.why_no_energy,
      .memory = whole.memory,
      .gpus = whole.gpus,
      .missing_times = whole.missing_times,
      .experts = select_experts(whole.experts, *filter_),
      .limits = limits_of(whole.recording.properties)};
  if (!summary.is_filtered) summary.wall_time = whole.wall_time;
  for (Gpu& gpu : summary.gpus) add_peaks(summary.recording.properties, gpu);
  return summary;
}

KernelTotals::Sums Selection::scale_up_work(const std::vector<const Phase*>& chosen,
                                            const Summary& summary) {
  Phases& phases = run_->log.phases();
  KernelTotals::Sums sums = work_->scale_up(with_detail(chosen), *defined_);
  for (Phase& phase : phases) fit_split(phase);
  const PartFinder parts(run_->totals.first_steps, *defined_);
  add_rooflines(
      sums, summary.limits, summary.gpus,
      AttendedPositions(phases, run_->totals.segment_properties, *filter_, *defined_),
      parts.runs_in_a_step(), [this](const Bucket& bucket) { return threads_of(bucket); },
      *defined_);
  parts.assign(sums);
  return sums;
}

void Selection::add_rows(const std::vector<const Phase*>& chosen, Summary& summary) {
  summary.markers = markers_longest_first(std::move(work_->markers));
  summary.builds = longest_first(work_->builds);
  summary.device_waits = longest_first(work_->device_waits);
  summary.unobserved_outside_phases = longest_first(work_->breakdowns.unobserved[Bucket{}]);
  summary.tokens = select_tokens(std::move(run_->tokens), *filter_);
  run_->sensors.describe(summary.tokens);
  summary.requests = select_requests(std::move(run_->requests), *filter_);
  run_->sensors.describe(summary.requests);
  PlacedSamples placed = place_samples(run_->totals.stacks, std::exchange(run_->samples, {}),
                                       run_->log, *filter_, *defined_, selected_time(chosen));
  summary.profile = std::move(placed.profile);
  routines_ = std::move(placed.routines);
  summary.batches.reserve(std::ranges::count_if(chosen, &Phase::is_evaluation));
  for (const Phase* phase : chosen) {
    if (phase->is_evaluation()) summary.batches.push_back(batch_row(*phase, *defined_));
  }
}

Summary Selection::summarize() {
  Summary summary = start_summary();
  const std::vector<const Phase*> chosen = choose_phases();
  const KernelTotals::Sums sums = scale_up_work(chosen, summary);
  add_rows(chosen, summary);
  summary.is_thinned = lacks_detail(chosen, *filter_, summary.recording);
  if (summary.is_thinned) leave_out_dropped_steps(work_->breakdowns);
  add_totals(chosen, sums, summary);
  if (summary.is_thinned) {
    explain_without_ops(chosen, run_->totals.wall_time, summary);
  } else {
    explain(chosen, sums, work_->kernels, run_->totals.wall_time, summary);
  }
  return summary;
}

}  // namespace

Summary summarize_selection(SettledRun& run, WorkTotals& work, const Filter& filter,
                            const trace::Definitions& defined) {
  return Selection(run, work, filter, defined).summarize();
}

}  // namespace lmprof::analysis
