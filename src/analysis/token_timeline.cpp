// Picks the token or batch of median latency and the slowest token, and replays the trace to
// collect the slices in them.
#include "analysis/token_timeline.h"

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/charts.h"
#include "analysis/timeline.h"

namespace lmprof::analysis {
namespace {

constexpr std::size_t kMaxBars = 48'000;  // in all timelines of typical tokens together
constexpr std::size_t kMaxBarsOfFirstWork = 8'000;

template <class Row>
const Row& median_by(std::vector<const Row*> rows, double Row::*field) {
  const auto middle = rows.begin() + static_cast<std::ptrdiff_t>((rows.size() - 1) / 2);
  std::nth_element(rows.begin(), middle, rows.end(),
                   [&](const Row* left, const Row* right) { return left->*field < right->*field; });
  return **middle;
}

Interval batch_time(const BatchRow& batch) {
  return {batch.begin_ms * kNsPerMs, batch.end_ms * kNsPerMs};
}

std::optional<TokenTimeline> choose_subject(const Summary& summary, const Scope& scope,
                                            const Filter& filter) {
  // Only a step whose ops were timed has anything to show.
  std::vector<Interval> timed;
  for (const BatchRow& batch : summary.batches) {
    if (scope.covers(batch.segment) && batch.has_ops) timed.push_back(batch_time(batch));
  }
  std::ranges::sort(timed, {}, &Interval::begin);
  std::vector<const TokenRow*> tokens = decoded_tokens(summary, scope);
  if (timed.size() < summary.batches.size()) {
    std::erase_if(tokens, [&](const TokenRow* token) {
      const auto next =
          std::ranges::lower_bound(timed, token->time().begin - 1, {}, &Interval::begin);
      return next == timed.end() || next->begin >= token->time().end;
    });
  }
  // With speculative decoding, tokens that are accepted together have no interval of their own.
  if (!tokens.empty() && scope.totals->drafts.offered == 0) {
    const TokenRow& token = median_by(tokens, &TokenRow::latency_ms);
    return TokenTimeline{scope.segment, TokenTimeline::Subject::kToken, token.token, "",
                         token.time()};
  }
  for (const char* phase : {kDecode, kMixed, kPrefill}) {
    std::vector<const BatchRow*> batches;
    for (const BatchRow& batch : summary.batches) {
      if (scope.covers(batch.segment) && batch.phase == phase && batch.has_ops)
        batches.push_back(&batch);
    }
    if (batches.empty()) continue;
    const Interval time = batch_time(median_by(batches, &BatchRow::total_ms));
    return TokenTimeline{scope.segment, TokenTimeline::Subject::kBatch, 0, phase, time};
  }
  if (scope.segment || filter.phase || filter.segment || filter.tokens) return std::nullopt;
  if (scope.totals->kernels.empty() && summary.markers.empty()) return std::nullopt;
  const Range range = filter.time_ns.value_or(Range{-kNever, kNever});
  return TokenTimeline{.subject = TokenTimeline::Subject::kFirstWork,
                       .time = {range.from, range.to}};
}

// The slowest token. Its ops may not have been timed.
std::optional<TokenTimeline> choose_slowest(const Summary& summary, const Scope& scope,
                                            const TokenTimeline& typical) {
  if (typical.subject != TokenTimeline::Subject::kToken) return std::nullopt;
  const std::vector<const TokenRow*> tokens = decoded_tokens(summary, scope);
  const TokenRow& slowest = **std::ranges::max_element(tokens, {}, &TokenRow::latency_ms);
  if (slowest.token == typical.token) return std::nullopt;
  return TokenTimeline{scope.segment, TokenTimeline::Subject::kSlowestToken, slowest.token, "",
                       slowest.time()};
}

// A bar before it has its lane and label.
struct Piece {
  Interval time;
  trace::TrackId track{};
  std::string_view kind;
  trace::KernelId kernel{};
  std::string_view name;  // held by the trace's definitions
  double barrier_ns = 0;
};

// Keeps the slices that fall in one timeline, and sorts them into lanes.
class Collector {
 public:
  Collector(TokenTimeline timeline, std::size_t most)
      : timeline_(std::move(timeline)), most_(most) {}

  bool wants(Interval time) const {
    constexpr double kRoundingNs = 1;
    return time.end > timeline_.time.begin + kRoundingNs &&
           time.begin < timeline_.time.end - kRoundingNs;
  }

  void add(const Piece& piece) {
    if (!wants(piece.time)) return;
    pieces_.push_back(piece);
    if (pieces_.size() >= 2 * most_) cut();
  }

  // The phases come after all other slices.
  void add_phase(std::string name, const Phase& phase) {
    settle_time();
    if (!wants(phase.time) || phase_bars_.size() == most_) return;
    // Another model's phase can be part of this token's latency.
    if (phase.segment != 0 && phase.segment != timeline_.segment.value_or(phase.segment))
      name += " of segment " + std::to_string(phase.segment);
    phase_bars_.push_back({phase.time, 0, timeline_.labels.size()});
    timeline_.labels.push_back({"phase", std::move(name)});
  }

  TokenTimeline finish(const trace::Definitions& defined) {
    settle_time();
    add_lane("Phases", std::move(phase_bars_));
    add_tracks(defined);
    return std::move(timeline_);
  }

 private:
  // Fixes the timeline's extent, once all pieces are known.
  void settle_time() {
    if (std::exchange(is_settled_, true)) return;
    if (timeline_.subject == TokenTimeline::Subject::kFirstWork) shrink_to_work();
    if (pieces_.size() > most_) cut();
  }

  // Ends the timeline early, since leaving out single bars would make busy time look idle.
  void cut() {
    const auto first_left_out = pieces_.begin() + static_cast<std::ptrdiff_t>(most_);
    std::nth_element(
        pieces_.begin(), first_left_out, pieces_.end(),
        [](const Piece& left, const Piece& right) { return left.time.begin < right.time.begin; });
    timeline_.time.end = std::min(timeline_.time.end, first_left_out->time.begin);
    timeline_.is_cut = true;
    pieces_.resize(most_);
  }

  // Leaves out builds of GPU programs, which can take far longer than all kernels together.
  void shrink_to_work() {
    Interval work{kNever, -kNever};
    for (const Piece& piece : pieces_) {
      if (piece.kind == "build") continue;
      work = {std::min(work.begin, piece.time.begin), std::max(work.end, piece.time.end)};
    }
    timeline_.time = {std::max(timeline_.time.begin, work.begin),
                      std::min(timeline_.time.end, work.end)};
  }

  void add_tracks(const trace::Definitions& defined) {
    using LaneKey = std::tuple<bool, std::int32_t, std::int64_t, std::string>;  // queues last
    std::map<LaneKey, std::vector<TokenTimeline::Bar>> lanes;
    std::map<std::tuple<std::string_view, trace::KernelId, std::string_view>, std::size_t> labels;
    for (const Piece& piece : pieces_) {
      if (!wants(piece.time)) continue;
      const auto [label, is_new] =
          labels.try_emplace({piece.kind, piece.kernel, piece.name}, timeline_.labels.size());
      if (is_new) timeline_.labels.push_back(label_for(piece, defined));
      const trace::Track& track = defined[piece.track];
      const bool is_queue = track.kind == trace::TrackKind::kQueue;
      lanes[{is_queue, track.pid, track.tid, lane_name(track, defined)}].push_back(
          {piece.time, piece.barrier_ns, label->second});
    }
    for (auto& [key, bars] : lanes) add_lane(std::get<std::string>(key), std::move(bars));
  }

  static std::string lane_name(const trace::Track& track, const trace::Definitions& defined) {
    if (track.kind == trace::TrackKind::kQueue) return queue_name(track, defined);
    return track.tid == track.pid ? "Main thread" : "Thread " + std::to_string(track.tid);
  }

  static TokenTimeline::Label label_for(const Piece& piece, const trace::Definitions& defined) {
    TokenTimeline::Label label{std::string(piece.kind), std::string(piece.name)};
    if (piece.kernel == trace::KernelId{}) return label;
    const trace::Kernel& kernel = defined[piece.kernel];
    label.name = defined[kernel.node != trace::StringId{} ? kernel.node : kernel.name];
    label.op = defined[kernel.op != trace::StringId{} ? kernel.op : kernel.name];
    if (kernel.layer >= 0) label.layer = kernel.layer;
    label.shapes = defined.describe_shapes(kernel);
    if (label.shapes.empty()) label.shapes = trace::Definitions::describe_sizes(kernel);
    return label;
  }

  void add_lane(std::string name, std::vector<TokenTimeline::Bar> bars) {
    constexpr std::size_t kMaxRows = 12;
    // Neighbours that were converted with different clock snapshots may seem to overlap.
    constexpr double kSlackNs = 100;
    if (bars.empty()) return;
    std::sort(bars.begin(), bars.end(), [](const auto& left, const auto& right) {
      // Of those that begin together the longest is first, but one of no length holds up none.
      return std::tuple(left.time.begin, left.time.length() > 0, right.time.end) <
             std::tuple(right.time.begin, right.time.length() > 0, left.time.end);
    });
    std::vector<std::vector<TokenTimeline::Bar>> rows;
    for (const TokenTimeline::Bar& bar : bars) {
      std::size_t row = 0;
      while (row < rows.size() && row + 1 < kMaxRows &&
             rows[row].back().time.end > bar.time.begin + kSlackNs)
        ++row;
      if (row == rows.size()) rows.emplace_back();
      rows[row].push_back(bar);
    }
    timeline_.lanes.push_back({std::move(name), std::move(rows)});
  }

  TokenTimeline timeline_;
  std::size_t most_;
  std::vector<Piece> pieces_;
  std::vector<TokenTimeline::Bar> phase_bars_;
  bool is_settled_ = false;
};

// Offers every slice of the trace to each collector.
class CollectorSink : public TimelineSink {
 public:
  explicit CollectorSink(std::vector<Collector>& collectors) : collectors_(&collectors) {}

  bool wants_kernels(Interval time) const override {
    return std::ranges::any_of(*collectors_, [&](const auto& each) { return each.wants(time); });
  }

  void slice(const Slice& slice) override {
    if (slice.category == "token") return;
    const Value wait = slice.argument("barrier_wait_ns", std::int64_t{0});
    const Piece piece{
        {static_cast<double>(slice.begin_ns), static_cast<double>(slice.end_ns)},
        slice.source,
        slice.category,
        static_cast<trace::KernelId>(slice.kernel),
        slice.name,
        static_cast<double>(std::min(std::get<std::int64_t>(wait), slice.duration_ns()))};
    for (Collector& collector : *collectors_) collector.add(piece);
  }

  void phase(const Slice& slice, const Phase& phase) override {
    for (Collector& collector : *collectors_) collector.add_phase(std::string(slice.name), phase);
  }

 private:
  std::vector<Collector>* collectors_;
};

}  // namespace

std::vector<TokenTimeline> token_timelines(trace::Reader& reader, const Summary& summary,
                                           const Filter& filter) {
  std::vector<Scope> scopes = scopes_of(summary);
  scopes.resize(std::min(scopes.size(), kMaxChartedScopes));
  std::vector<Collector> collectors;
  for (const Scope& scope : scopes) {
    std::optional<TokenTimeline> timeline = choose_subject(summary, scope, filter);
    if (!timeline) continue;
    const bool is_first_work = timeline->subject == TokenTimeline::Subject::kFirstWork;
    std::optional<TokenTimeline> slowest = choose_slowest(summary, scope, *timeline);
    collectors.emplace_back(std::move(*timeline),
                            is_first_work ? kMaxBarsOfFirstWork : kMaxBars / scopes.size());
    if (slowest) collectors.emplace_back(std::move(*slowest), kMaxBars / 4 / scopes.size());
  }
  if (collectors.empty()) return {};

  CollectorSink sink(collectors);
  play_timeline(reader, sink);
  std::vector<TokenTimeline> timelines;
  for (Collector& collector : collectors) {
    TokenTimeline timeline = collector.finish(reader.definitions());
    if (timeline.time.length() > 0 && !timeline.lanes.empty())
      timelines.push_back(std::move(timeline));
  }
  return timelines;
}

}  // namespace lmprof::analysis
