// Passes each event to the collectors, and at the end of the trace builds the Summary from them.
#include "analysis/analyzer.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "analysis/account/books.h"
#include "analysis/classifier/classifier.h"
#include "analysis/findings/findings.h"
#include "analysis/phases/probe_cost.h"
#include "analysis/phases/requests.h"
#include "analysis/phases/tokens.h"
#include "analysis/sensors/memory.h"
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

}  // namespace

Analyzer::Analyzer(const trace::Reader& reader, Filter filter)
    : reader_(&reader),
      filter_(std::move(filter)),
      facts_(reader),
      log_(reader),
      work_(reader, filter_, log_) {}

void Analyzer::add(trace::Event event) {
  std::visit(
      [this]<class Event>(const Event& value) {
        if constexpr (std::same_as<Event, trace::Counter>) sensors_.add(value);
        if constexpr (std::same_as<Event, trace::Unanswered>)
          unanswered_.push_back(
              {static_cast<double>(value.arrived_ns), static_cast<double>(value.seen_ns)});
        if constexpr (requires { facts_.add(value); }) facts_.add(value);
        if constexpr (requires { samples_.add(value); }) samples_.add(value);
        if constexpr (requires { parts_.add(value); }) parts_.add(value);
        if constexpr (requires { experts_.add(value); }) experts_.add(value);
      },
      event);
  work_.add(std::move(event));
}

// Needs `by_kernel_phase` of `totals`.
void Analyzer::add_ops(const KernelTotals::Sums& sums, std::optional<int> segment,
                       Totals& totals) const {
  totals.kernels = list_kernels(sums, segment, reader_->definitions());
  note_where_phases_ran(totals);
  totals.ops = list_ops(totals);
  totals.parts = list_parts(sums, segment, totals);
  routines_.name(totals.ops, segment);
  work_.totals().devices.add_up(segment, totals);
  totals.placement = place_layers(totals);
}

// All that follows from the phases and their tokens, which is the slow part of a long run.
Totals Analyzer::add_up_time(const std::vector<const Phase*>& phases, const Summary& summary,
                             std::optional<int> segment) const {
  const trace::Definitions& defined = reader_->definitions();
  Totals totals;
  add_up_phases(phases, work_.totals().breakdowns, filter_, defined, totals);
  if (summary.is_thinned) {
    // An op's share and its time for a token are those of the phases that still have their ops.
    Totals kept;
    add_up_phases(with_detail(phases), work_.totals().breakdowns, filter_, defined, kept);
    totals.by_kernel_phase = std::move(kept.by_kernel_phase);
  }
  add_latencies(summary.tokens, segment, totals);
  totals.sensors = sensors_.over_phases(phases);
  for (PhaseTotal& phase : totals.phases) {
    if (phase.energy_j && summary.energy && summary.energy->idle_w)
      phase.idle_energy_j = *summary.energy->idle_w * phase.total_ms / 1000;
  }
  return totals;
}

// Sets the totals of the whole run, and lists its segments with theirs.
void Analyzer::add_totals(const std::vector<const Phase*>& chosen, const KernelTotals::Sums& sums,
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
  if (segment_count > kMaxListedSegments && !filter_.segment) {
    summary.recording.notes.push_back(
        fmt::format("The totals cover all {} segments, but tables and findings only the first {}. "
                    "`report --segment` shows any one.",
                    segment_count, kMaxListedSegments));
  }
  for (int place = 1; place <= segment_count + 1; ++place) {
    const int number = place <= segment_count ? place : 0;
    if (number > kMaxListedSegments && number != filter_.segment) continue;
    const std::vector<const Phase*>& own = of_segment[number];
    const bool is_all = own.size() == chosen.size() &&
                        tokens_of_segment(summary.tokens, number).size() == summary.tokens.size();
    Segment segment{
        .number = number,
        .totals = with_ops(is_all ? of_all : add_up_time(own, summary, number), number)};
    if (segment.totals.is_empty()) continue;
    if (number > 0) segment.properties = facts_.properties_of(log_.segment_contexts()[number - 1]);
    segment.is_helper = segment.properties.contains(kServesProperty);
    if (depths.contains(number)) segment.start_depth = depths.at(number);
    summary.segments.push_back(std::move(segment));
  }
}

void Analyzer::add_energy(const PowerChoice& choice, Summary& summary) {
  const PowerCurve power(sensors_, summary.recording, choice);
  summary.energy = power.describe(summary.recording);
  summary.why_no_energy = power.why_none();
  if (!summary.energy) return;
  for (Phase& phase : log_.phases()) {
    phase.energy_j = power.joules(phase.time);
    if (!phase.energy_j)
      summary.why_no_energy =
          "power was measured for only part of the run, so some phases have none";
    if (phase.energy_j && phase.paused_ns + phase.probe_ns > 0)
      *phase.energy_j *= phase.total_ms() * kNsPerMs / phase.time.length();
  }
  for (TokenRow& token : summary.tokens) {
    token.energy_j = power.joules(token.time());
    if (token.energy_j && token.probe_ms > 0)
      *token.energy_j *= token.latency_ms / (token.latency_ms + token.probe_ms);
  }
}

std::vector<const Phase*> Analyzer::choose_phases() const {
  std::vector<const Phase*> chosen;
  chosen.reserve(log_.phases().size());
  for (const Phase& phase : log_.phases()) {
    if (is_in_range(phase, filter_) && matches_name(phase, filter_, reader_->definitions()))
      chosen.push_back(&phase);
  }
  return chosen;
}

KernelTotals::Sums Analyzer::settle_work() {
  if (facts_.is_whole()) log_.fail_abandoned_phases();
  work_.finish(facts_.lost_anything()
                   ? "their records were lost, or they were still in flight at the end"
                   : "they were still in flight, or never waited for, at the end");
  log_.assign_remaining_segments();
  log_.forget_ids();
  take_out_probe_cost(log_.phases());
  KernelTotals::Sums sums =
      work_.totals().scale_up(with_detail(choose_phases()), reader_->definitions());
  for (Phase& phase : log_.phases()) fit_split(phase);
  return sums;
}

std::int64_t Analyzer::threads_of(const Bucket& bucket) const {
  if (bucket.segment <= 0) return 0;
  return number_of(facts_.properties_of(log_.segment_contexts()[bucket.segment - 1]),
                   bucket.phase == kDecode ? facts::kThreads : facts::kBatchThreads)
      .value_or(0);
}

void Analyzer::explain(std::span<const Phase* const> chosen, const KernelTotals::Sums& sums,
                       const KernelTotals& kernels, WallTime wall_time, Summary& summary) const {
  constexpr std::size_t kSlices = 400;
  const bool is_a_part = filter_.phase || filter_.tokens || filter_.time_ns;
  if (summary.is_filtered) {
    const double whole_ms = wall_time.total_ms;
    wall_time = account_for_selection(chosen, log_.phases(), filter_);
    if (!is_a_part) wall_time.total_ms = whole_ms;
  }
  const Books books{summary, chosen, sums, sensors_, reader_->definitions()};
  summary.account.is_of_one_phase = filter_.phase.has_value();
  split_wait(books, wall_time, summary.account);
  summary.account.avoidable = find_avoidable(books);
  summary.account.outliers = find_outliers(books);
  summary.slices = slice_run(books, wall_time.time, kSlices);
  summary.findings = findings::find_all({books, kernels, wall_time, is_a_part});
}

// Findings set ops against their phases, so they would be misled by the ops of only some.
void Analyzer::explain_without_ops(std::span<const Phase* const> chosen, const WallTime& wall_time,
                                   Summary& summary) const {
  Totals totals = summary.totals;
  std::vector<Segment> segments = summary.segments;
  leave_out_ops(summary);
  explain(chosen, {}, KernelTotals(reader_->definitions()), wall_time, summary);
  summary.totals = std::move(totals);
  summary.segments = std::move(segments);
}

Summary Analyzer::finish(const PowerChoice& power) {
  const trace::Definitions& defined = reader_->definitions();
  KernelTotals::Sums sums = settle_work();
  WorkTotals& work = work_.totals();

  Summary summary{.recording = facts_.facts(log_)};
  summary.limits = limits_of(summary.recording.properties);
  summary.gpus = work.devices.gpus();
  for (Gpu& gpu : summary.gpus) add_peaks(summary.recording.properties, gpu);
  add_rooflines(
      sums, summary.limits, summary.gpus, AttendedPositions(log_, facts_, filter_, defined),
      parts_.runs_in_a_step(), [this](const Bucket& bucket) { return threads_of(bucket); },
      defined);
  parts_.assign(sums);
  summary.recording.observed_anything = work.saw_work || !log_.phases().empty();
  summary.is_filtered = filter_.phase || filter_.segment || filter_.tokens || filter_.time_ns;
  const WallTime wall_time = account_for_wall_time(log_.phases(), summary.recording);
  if (!summary.is_filtered) summary.wall_time = wall_time;
  summary.markers = markers_longest_first(std::move(work.markers));
  summary.builds = longest_first(work.builds);
  summary.device_waits = longest_first(work.device_waits);
  for (const auto& [reason, count] : work.missing_times)
    summary.missing_times.push_back({reason, count});
  summary.unobserved_outside_phases = longest_first(work.breakdowns.unobserved[Bucket{}]);
  summary.tokens = list_tokens(log_.phases(), filter_, defined);
  sensors_.describe(summary.tokens);
  summary.sensors = sensors_.over_recording();
  summary.memory = memory_of(sensors_, log_.phases(), defined);
  add_energy(power, summary);
  PlacedSamples placed = place_samples(samples_, log_.phases(), filter_, defined, wall_time.time,
                                       !summary.gpus.empty());
  summary.profile = std::move(placed.profile);
  routines_ = std::move(placed.routines);
  const std::vector<const Phase*> chosen = choose_phases();
  summary.is_thinned = lacks_detail(chosen, filter_, summary.recording);
  if (summary.is_thinned) leave_out_dropped_steps(work.breakdowns);
  summary.batches.reserve(std::ranges::count_if(chosen, &Phase::is_evaluation));
  for (const Phase* phase : chosen) {
    if (phase->is_evaluation()) summary.batches.push_back(batch_row(*phase, defined));
  }
  add_totals(chosen, sums, summary);
  ServerLog server{std::move(unanswered_), sensors_.process_starts()};
  for (const Segment& segment : summary.segments) {
    if (const auto ms = number_of(segment.properties, facts::kStartUpTime))
      server.start_ups_ns[segment.number] = static_cast<double>(*ms) * kNsPerMs;
  }
  const bool has_all_tokens = !summary.is_filtered && !filter_.request;
  const std::vector<TokenRow> unfiltered =
      has_all_tokens ? std::vector<TokenRow>() : list_tokens(log_.phases(), {}, defined);
  summary.requests = list_requests(log_.phases(), has_all_tokens ? summary.tokens : unfiltered,
                                   filter_, server, defined);
  sensors_.describe(summary.requests);
  summary.experts = experts_.list(log_, filter_);
  if (summary.is_thinned) {
    explain_without_ops(chosen, wall_time, summary);
  } else {
    explain(chosen, sums, work.kernels, wall_time, summary);
  }
  return summary;
}

Summary summarize(trace::Reader& reader, const Filter& filter, const PowerChoice& power) {
  if (filter.time_ns) reader.narrow_to(filter.time_ns->from, filter.time_ns->to);
  Analyzer analyzer(reader, filter);
  Classifier classifier(reader);
  while (std::optional<trace::Event> event = classifier.next()) analyzer.add(std::move(*event));
  return analyzer.finish(power);
}

}  // namespace lmprof::analysis
