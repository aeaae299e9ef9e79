// Empties all rings into the trace in time order, and sets the pace by how fast they fill.
#include "record/sources/drain.h"

#include <algorithm>
#include <queue>

namespace lmprof::record {
namespace {

using namespace std::chrono_literals;

// Unless the rounds are slowed down, these keep what a killed recorder loses under a second.
constexpr auto kFlushInterval = 600ms;
constexpr abi::Ticks kLongRunMs = 150;

// A generation of graphs (see abi::SessionHeader::graph_generation) ends once both of these are
// reached. The time lets a GPU's kernels arrive, which are reported after their graph ran. The
// count keeps the graphs that must be described again few, compared with the new ones.
constexpr auto kShortestGeneration = 10s;
constexpr std::size_t kGraphsPerGeneration = 32;
constexpr std::size_t kOpsPerGeneration = 1 << 16;  // stands in for the graphs: as many nodes
// Few programs ever have so many threads, and those of the others take about 0.2 MB.
constexpr std::size_t kNewTracksASweep = 2048;

}  // namespace

Drain::Drain(const SessionMemory& session, const ProbeClock& clock, trace::Writer& writer)
    : context_{session, clock, writer},
      period_(kLongestPeriod),
      last_flush_(std::chrono::steady_clock::now()),
      generation_begin_(last_flush_),
      generation_(session.header().graph_generation) {
  session.header().quickly_waking_lanes = 0;
  writer.write(clock.snapshot());
}

void Drain::add_new_rings() {
  for (std::size_t index = 0; index < abi::kRingCount; ++index) {
    const int own_pid = context_.session.header().rings[index].pid;
    if (own_pid <= 0 || rings_.contains(index)) continue;
    // A damaged header may show a ring as claimed that has no memory.
    const std::span<const abi::Word> words = context_.session.ring_words(index);
    if (words.data() == nullptr) continue;
    const int pid = context_.session.ids_of(index, {own_pid, own_pid}).pid;
    rings_.emplace(index, Ring{{context_, index, words}, pid});
    // A ring from an earlier recording may be that of a process which this one leaves alone.
    if (context_.session.header().rings[index].tail == 0) new_processes_.push_back(pid);
  }
}

void Drain::notice_deaths() {
  for (auto& [index, ring] : rings_) ring.owner_is_dead = context_.session.has_ended(ring.pid);
}

// Decodes the records of all rings in the order of their times, up to `until`. A record may refer
// to one in another ring, as a worker's lane does to its graph. Whatever a record from before
// `until` refers to was published before the rings were read, so this order meets each reference
// after its target.
void Drain::decode_in_order(abi::Ticks until, abi::Ticks latest_possible) {
  context_.barriers.set_latest_possible(latest_possible);
  using Next = std::pair<abi::Ticks, RingDecoder*>;
  std::priority_queue<Next, std::vector<Next>, std::greater<>> queue;
  const auto enqueue = [&](RingDecoder& decoder) {
    const std::optional<abi::Ticks> time = decoder.advance_to_record();
    // A record with a time in the future is damaged. It is taken now, or it would block its ring
    // for ever.
    if (time && (*time <= until || *time > latest_possible)) {
      queue.emplace(std::min(*time, until), &decoder);
    }
  };
  for (auto& [index, ring] : rings_) enqueue(ring.decoder);
  while (!queue.empty()) {
    RingDecoder& decoder = *queue.top().second;
    queue.pop();
    decoder.decode_record();
    enqueue(decoder);
  }
}

void Drain::write_loss(std::string_view reason, std::uint64_t total, std::uint64_t& written) {
  if (total <= written) return;
  context_.writer.write(trace::Loss{context_.writer.intern(reason), total - written});
  written = total;
}

// Writes the losses that are new since the last round. Every way to lose an event before it reaches
// the file is listed here.
void Drain::write_losses() {
  const abi::SessionHeader& header = context_.session.header();
  for (auto& [index, ring] : rings_) {
    write_loss("kernel events, to a full ring", header.rings[index].lost_kernels,
               ring.lost_kernels);
    write_loss("phase events, to a full ring", header.rings[index].lost_records, ring.lost_records);
  }
  write_loss("names, to a full name table", header.lost_names, lost_names_);
  write_loss("events of threads or signal handlers that got no ring", header.lost_without_ring,
             lost_without_ring_);
  write_loss("events that the program wrote over", context_.damaged_words, damaged_words_);
}

void Drain::write_dropped_markers() {
  // In the order of abi::Dropped.
  constexpr std::array<std::string_view, static_cast<std::size_t>(abi::Dropped::kCount)> kReasons =
      {"ends without a begin",
       "markers without a name",
       "names beyond the limit, whose markers count as \"(other)\"",
       "kernels of more kinds than the limit",
       "phases begun while too many were open",
       "counter values that were not finite",
       "markers with times from a clock of their own"};
  for (std::size_t reason = 0; reason < kReasons.size(); ++reason) {
    const std::uint64_t total = context_.session.header().dropped_markers[reason];
    if (total <= dropped_markers_[reason]) continue;
    context_.writer.write(
        trace::DroppedMarkers{context_.writer.intern(kReasons[reason]),
                              total - std::exchange(dropped_markers_[reason], total)});
  }
}

void Drain::write_markers_left_open() {
  std::uint64_t in_rings = 0;
  for (const auto& [index, ring] : rings_)
    in_rings += context_.session.header().rings[index].open_markers;
  const std::uint64_t open = in_rings + std::exchange(open_markers_, 0 - in_rings);
  if (static_cast<std::int64_t>(open) <= 0) return;
  context_.writer.write(
      trace::DroppedMarkers{context_.writer.intern("markers that never ended"), open});
}

void Drain::note_rings_never_read() {
  for (std::size_t index = 0; index < abi::kRingCount; ++index) {
    if (context_.session.header().rings[index].pid <= 0 ||
        context_.session.ring_words(index).data() != nullptr)
      continue;
    return context_.writer.write(trace::Note{
        context_.writer.intern(
            "The recorder had no address space left for some threads' events. Raise `ulimit -v`."),
        true});
  }
}

void Drain::free_rings_of_the_dead() {
  for (auto entry = rings_.begin(); entry != rings_.end();) {
    if (!entry->second.owner_is_dead) {
      ++entry;
      continue;
    }
    entry->second.decoder.finish();
    abi::RingControl& control = context_.session.header().rings[entry->first];
    control.head = control.tail = 0;
    control.lost_kernels = control.lost_records = 0;
    open_markers_ += control.open_markers.exchange(0);
    control.deferred_end.clear();
    control.pid = 0;
    control.owner = 0;
    entry = rings_.erase(entry);
  }
}

void Drain::end_generation() {
  context_.session.header().graph_generation = ++generation_;
  generation_begin_ = std::chrono::steady_clock::now();
  for (auto& [index, ring] : rings_) ring.decoder.end_generation();
  std::vector<trace::KernelId> kernels = context_.graphs.end_generation();
  context_.device_kernels.drop_groups_without_graph();
  context_.ops.end_generation(kernels);
  context_.writer.keep_only(std::move(kernels));
}

void Drain::forget_ended_threads() {
  trace::Writer& writer = context_.writer;
  std::set<int> with_ring;
  for (const auto& [index, ring] : rings_) {
    writer.hold(ring.decoder.track());
    with_ring.insert(ring.pid);
  }
  writer.hold(context_.last_evaluator);
  context_.device_kernels.hold_tracks();
  // The device's sensors and its queues are needed to the end, and a process's counters may change
  // after any time.
  writer.forget_tracks([&](const trace::Track& track) {
    return track.pid == 0 || track.kind == trace::TrackKind::kQueue ||
           (track.tid == 0 && with_ring.contains(track.pid));
  });
  tracks_kept_ = writer.definitions().track_count();
  // Each process adds its own copy of a name to the session's table.
  context_.strings = {};
  context_.unread_name_bytes = abi::kNameTableBytes;
}

// The order matters. A process that is found dead before `until_` is read has written nothing after
// that time, and write_round then finds every ring that was claimed before it.
void Drain::begin_round() {
  notice_deaths();
  until_ = context_.clock.now();
}

std::chrono::milliseconds Drain::write_round() {
  const ProbeClock& clock = context_.clock;
  add_new_rings();
  double fullest = 0;
  for (auto& [index, ring] : rings_) fullest = std::max(fullest, ring.decoder.refresh());
  if (fullest > 0) {
    saw_events_ = true;
    const trace::ClockSnapshot snapshot = clock.snapshot();
    context_.writer.write(snapshot);
    decode_in_order(until_, snapshot.ticks + clock.ticks_per_ms());
  }
  for (auto& [index, ring] : rings_) {
    ring.decoder.end_round(until_ - kLongRunMs * clock.ticks_per_ms());
  }
  context_.session.header().quickly_waking_lanes = context_.barriers.judge();
  write_losses();
  write_dropped_markers();
  free_rings_of_the_dead();

  const auto now = std::chrono::steady_clock::now();
  if (now - generation_begin_ >= kShortestGeneration &&
      (context_.graphs.added_in_generation() >= kGraphsPerGeneration ||
       context_.ops.passing_in_generation() >= kOpsPerGeneration)) {
    end_generation();
  }
  if (context_.writer.definitions().track_count() >= tracks_kept_ + kNewTracksASweep)
    forget_ended_threads();
  if (now - last_flush_ >= kFlushInterval) {
    context_.writer.flush();
    last_flush_ = now;
  }
  // Kernel events may fill half of a ring. Adjust the period so that a round finds at most an
  // eighth of it filled.
  if (fullest > 1.0 / 8) period_ /= static_cast<int>(1 + fullest * 8);
  if (fullest < 1.0 / 32) period_ += period_ / 2 + 1ms;
  period_ = std::clamp(period_, 1ms, longest_period());
  return period_;
}

void Drain::finish() {
  add_new_rings();
  round();
  for (auto& [index, ring] : rings_) ring.decoder.finish();
  context_.device_kernels.finish();
  context_.experts.write();
  write_markers_left_open();
  note_rings_never_read();
}

std::set<int> Drain::live_processes() const {
  std::set<int> alive;
  for (const auto& [index, ring] : rings_) {
    if (!context_.session.SessionMemory::has_ended(ring.pid)) alive.insert(ring.pid);
  }
  return alive;
}

}  // namespace lmprof::record
