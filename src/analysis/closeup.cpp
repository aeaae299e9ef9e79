#include "analysis/closeup.h"

#include <algorithm>
#include <map>

#include "analysis/charts.h"
#include "analysis/classifier/classifier.h"
#include "analysis/event_times.h"
#include "analysis/phases/phase_log.h"

namespace lmprof::analysis {
namespace {

constexpr std::size_t kMostBars = 48'000;  // in all close-ups together
constexpr std::size_t kMostBarsOfFirstWork = 8'000;

constexpr std::string_view kPhaseKind = "phase";
constexpr std::string_view kBuildKind = "build";

template <class Row>
const Row& median_by(std::vector<const Row*> rows, double Row::*field) {
  const auto middle = rows.begin() + static_cast<std::ptrdiff_t>((rows.size() - 1) / 2);
  std::nth_element(rows.begin(), middle, rows.end(),
                   [&](const Row* left, const Row* right) { return left->*field < right->*field; });
  return **middle;
}

std::optional<Closeup> choose_subject(const Summary& summary, const Scope& scope,
                                      const Filter& filter) {
  // Only a step whose ops were timed has anything to show.
  std::vector<Interval> timed;
  for (const BatchRow& batch : summary.batches) {
    if (scope.covers(batch.segment) && !batch.untouched)
      timed.push_back({batch.begin_ms * kNsPerMs, (batch.begin_ms + batch.total_ms) * kNsPerMs});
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
  // Drafts that are accepted together share their time, so none has a stretch of its own.
  if (!tokens.empty() && scope.totals->drafts.offered == 0) {
    const TokenRow& token = median_by(tokens, &TokenRow::latency_ms);
    return Closeup{scope.segment, Closeup::Subject::kToken, token.token, "", token.time()};
  }
  for (const char* phase : {kDecode, kMixed, kPrefill}) {
    std::vector<const BatchRow*> batches;
    for (const BatchRow& batch : summary.batches) {
      if (scope.covers(batch.segment) && batch.phase == phase && !batch.untouched)
        batches.push_back(&batch);
    }
    if (batches.empty()) continue;
    const BatchRow& batch = median_by(batches, &BatchRow::total_ms);
    const Interval time{batch.begin_ms * kNsPerMs, (batch.begin_ms + batch.total_ms) * kNsPerMs};
    return Closeup{scope.segment, Closeup::Subject::kBatch, 0, phase, time};
  }
  if (scope.segment || filter.phase || filter.segment || filter.tokens) return std::nullopt;
  if (scope.totals->kernels.empty() && summary.markers.empty()) return std::nullopt;
  const Range range = filter.time_ns.value_or(Range{-kNever, kNever});
  return Closeup{.subject = Closeup::Subject::kFirstWork, .time = {range.from, range.to}};
}

// A bar before it has its lane and label.
struct Piece {
  Interval time;
  trace::TrackId track{};
  std::string_view kind;
  trace::KernelId kernel{};
  trace::StringId name{};
  double barrier_ns = 0;
};

class Collector {
 public:
  Collector(Closeup closeup, std::size_t most) : closeup_(std::move(closeup)), most_(most) {}

  bool wants(Interval time) const {
    constexpr double kRoundingNs = 1;
    return time.end > closeup_.time.begin + kRoundingNs &&
           time.begin < closeup_.time.end - kRoundingNs;
  }

  void add(const Piece& piece) {
    if (!wants(piece.time)) return;
    pieces_.push_back(piece);
    if (pieces_.size() >= 2 * most_) cut();
  }

  Closeup finish(const PhaseLog& log, const trace::Definitions& defined) {
    if (closeup_.subject == Closeup::Subject::kFirstWork) shrink_to_work();
    if (pieces_.size() > most_) cut();
    add_phases(log, defined);
    add_tracks(defined);
    return std::move(closeup_);
  }

 private:
  // Ends the close-up early. Leaving out single bars would make busy time look idle.
  void cut() {
    const auto first_left_out = pieces_.begin() + static_cast<std::ptrdiff_t>(most_);
    std::nth_element(
        pieces_.begin(), first_left_out, pieces_.end(),
        [](const Piece& left, const Piece& right) { return left.time.begin < right.time.begin; });
    closeup_.time.end = std::min(closeup_.time.end, first_left_out->time.begin);
    closeup_.is_cut = true;
    pieces_.resize(most_);
  }

  // Building a program can take far longer than all its kernels.
  void shrink_to_work() {
    Interval work{kNever, -kNever};
    for (const Piece& piece : pieces_) {
      if (piece.kind == kBuildKind) continue;
      work = {std::min(work.begin, piece.time.begin), std::max(work.end, piece.time.end)};
    }
    closeup_.time = {std::max(closeup_.time.begin, work.begin),
                     std::min(closeup_.time.end, work.end)};
  }

  void add_phases(const PhaseLog& log, const trace::Definitions& defined) {
    std::vector<Closeup::Bar> bars;
    for (const Phase& phase : log.phases()) {
      if (!wants(phase.time) || bars.size() == most_) continue;
      std::string name = label_of(phase, defined);
      // Such as another model's, which may be part of the token's latency all the same.
      if (phase.segment != 0 && phase.segment != closeup_.segment.value_or(phase.segment))
        name += " of segment " + std::to_string(phase.segment);
      bars.push_back({phase.time, 0, closeup_.labels.size()});
      closeup_.labels.push_back({std::string(kPhaseKind), name});
    }
    add_lane("Phases", std::move(bars));
  }

  void add_tracks(const trace::Definitions& defined) {
    using LaneKey = std::tuple<bool, std::int32_t, std::int64_t, std::string>;  // queues last
    std::map<LaneKey, std::vector<Closeup::Bar>> lanes;
    std::map<std::tuple<std::string_view, trace::KernelId, trace::StringId>, std::size_t> labels;
    for (const Piece& piece : pieces_) {
      if (!wants(piece.time)) continue;
      const auto [label, is_new] =
          labels.try_emplace({piece.kind, piece.kernel, piece.name}, closeup_.labels.size());
      if (is_new) closeup_.labels.push_back(label_for(piece, defined));
      const trace::Track& track = defined[piece.track];
      const bool is_queue = track.kind == trace::TrackKind::kQueue;
      lanes[{is_queue, track.pid, track.tid, lane_name(track, defined)}].push_back(
          {piece.time, piece.barrier_ns, label->second});
    }
    for (auto& [key, bars] : lanes) add_lane(std::get<std::string>(key), std::move(bars));
  }

  static std::string lane_name(const trace::Track& track, const trace::Definitions& defined) {
    const std::string number = std::to_string(track.tid);
    if (track.kind != trace::TrackKind::kQueue)
      return track.tid == track.pid ? "Main thread" : "Thread " + number;
    const std::string& device = defined[track.device];
    return defined[track.name] + " #" + number + (device.empty() ? "" : " of " + device);
  }

  static Closeup::Label label_for(const Piece& piece, const trace::Definitions& defined) {
    Closeup::Label label{std::string(piece.kind), defined[piece.name]};
    if (piece.kernel == trace::KernelId{}) return label;
    const trace::Kernel& kernel = defined[piece.kernel];
    label.name = defined[kernel.node != trace::StringId{} ? kernel.node : kernel.name];
    label.op = defined[kernel.op != trace::StringId{} ? kernel.op : kernel.name];
    if (kernel.layer >= 0) label.layer = kernel.layer;
    label.shapes = defined.describe_shapes(kernel);
    if (label.shapes.empty()) label.shapes = trace::Definitions::describe_sizes(kernel);
    return label;
  }

  void add_lane(std::string name, std::vector<Closeup::Bar> bars) {
    constexpr std::size_t kMostRows = 12;
    // Neighbours that were converted with different clock snapshots may seem to overlap.
    constexpr double kSlackNs = 100;
    if (bars.empty()) return;
    std::sort(bars.begin(), bars.end(), [](const auto& left, const auto& right) {
      return std::tie(left.time.begin, right.time.end) < std::tie(right.time.begin, left.time.end);
    });
    std::vector<std::vector<Closeup::Bar>> rows;
    for (const Closeup::Bar& bar : bars) {
      std::size_t row = 0;
      while (row < rows.size() && row + 1 < kMostRows &&
             rows[row].back().time.end > bar.time.begin + kSlackNs)
        ++row;
      if (row == rows.size()) rows.emplace_back();
      rows[row].push_back(bar);
    }
    closeup_.lanes.push_back({std::move(name), std::move(rows)});
  }

  Closeup closeup_;
  std::size_t most_;
  std::vector<Piece> pieces_;
};

class SecondPass {
 public:
  SecondPass(const trace::Reader& reader, std::vector<Collector> collectors)
      : reader_(&reader), log_(reader), collectors_(std::move(collectors)) {}

  void add(const trace::PhaseBegin& begin) { log_.begin(begin); }
  void add(const trace::PhaseEnd& end) { log_.end(end); }

  void add(const trace::GraphRun& run) {
    const Interval whole = time_of(*reader_, run).whole;
    if (std::none_of(collectors_.begin(), collectors_.end(),
                     [&](const Collector& collector) { return collector.wants(whole); }))
      return;
    const std::vector<trace::KernelId>& kernels = reader_->definitions()[run.graph].kernels;
    trace::Ticks ticks = run.begin;
    Interval time{whole.begin, whole.begin};
    for (std::size_t place = 0; place < kernels.size(); ++place) {
      const trace::Ticks duration = run.durations[place];
      ticks += duration;
      time = {time.end, std::max(time.end, reader_->to_ns(run.track, ticks))};
      if (kernels[place] == trace::KernelId{} || duration == 0) continue;
      const trace::Ticks wait = run.waits.empty() ? 0 : std::min(run.waits[place], duration);
      const double share = static_cast<double>(wait) / static_cast<double>(duration);
      offer({time, run.track, "kernel", kernels[place], {}, time.length() * share});
    }
  }

  void add(const trace::KernelSpan& span) {
    add_work(span, {.kind = "kernel", .kernel = span.kernel});
  }
  void add(const trace::Transfer& copy) { add_work(copy, {.kind = "transfer", .name = copy.name}); }
  void add(const trace::Launch& launch) {
    add_work(launch, {.kind = "launch", .name = launch.name});
  }

  void add(const trace::Span& span) {
    if (const auto kind = category_of(span)) add_work(span, {.kind = *kind, .name = span.name});
  }

  std::vector<Closeup> finish() {
    // A GPU phase ends when its work is done.
    for (const auto& [id, end] : device_ends_) {
      if (Phase* phase = log_.find(id)) phase->time.end = std::max(phase->time.end, end);
    }
    std::vector<Closeup> closeups;
    for (Collector& collector : collectors_) {
      Closeup closeup = collector.finish(log_, reader_->definitions());
      if (closeup.time.length() > 0 && !closeup.lanes.empty())
        closeups.push_back(std::move(closeup));
    }
    return closeups;
  }

 private:
  struct QueueEnd {
    trace::Ticks ticks = 0;
    double ns = -kNever;
  };

  template <class Timed>
  void add_work(const Timed& event, Piece piece) {
    if (!can_place(*reader_, event)) return;
    piece.track = event.track;
    piece.time = interval_of(*reader_, event);
    if (reader_->is_queue(event.track)) {
      piece.time = place_on_queue(event, piece.time.begin);
      device_ends_[event.phase] = std::max(device_ends_[event.phase], piece.time.end);
    }
    offer(piece);
  }

  // A newer clock snapshot may place work before that which it followed, as if the two overlapped.
  template <class Timed>
  Interval place_on_queue(const Timed& work, double begin_ns) {
    QueueEnd& last = queue_ends_[work.track];
    if (work.begin >= last.ticks) begin_ns = std::max(begin_ns, last.ns);
    const Interval time{begin_ns, begin_ns + static_cast<double>(work.duration)};
    if (work.begin + work.duration > last.ticks) last = {work.begin + work.duration, time.end};
    return time;
  }

  void offer(const Piece& piece) {
    for (Collector& collector : collectors_) collector.add(piece);
  }

  const trace::Reader* reader_;
  PhaseLog log_;
  std::vector<Collector> collectors_;
  std::map<trace::PhaseId, double> device_ends_;
  std::map<trace::TrackId, QueueEnd> queue_ends_;
};

}  // namespace

std::vector<Closeup> take_closeups(trace::Reader& reader, const Summary& summary,
                                   const Filter& filter) {
  std::vector<Scope> scopes = scopes_of(summary);
  scopes.resize(std::min(scopes.size(), kMostChartedScopes));
  std::vector<Collector> collectors;
  for (const Scope& scope : scopes) {
    std::optional<Closeup> closeup = choose_subject(summary, scope, filter);
    if (!closeup) continue;
    const bool is_first_work = closeup->subject == Closeup::Subject::kFirstWork;
    collectors.emplace_back(std::move(*closeup),
                            is_first_work ? kMostBarsOfFirstWork : kMostBars / scopes.size());
  }
  if (collectors.empty()) return {};

  SecondPass pass(reader, std::move(collectors));
  Classifier classifier(reader);
  while (const std::optional<trace::Event> event = classifier.next()) {
    std::visit(
        [&](const auto& value) {
          if constexpr (requires { pass.add(value); }) pass.add(value);
        },
        *event);
  }
  return pass.finish();
}

}  // namespace lmprof::analysis
