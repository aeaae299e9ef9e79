// What must hold for any trace, tried on random ones.
#include <rapidcheck.h>

#include <cmath>
#include <numeric>

#include "unit/scratch_trace.h"
#include "unit/spelled_out.h"

namespace lmprof::trace {
namespace {

using testing::read_all;
using testing::ScratchFile;

// Everything is made of this one kind of choice, which RapidCheck shrinks towards 0.
std::uint64_t below(std::uint64_t bound) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::uint64_t>(0, bound));
}

// Of any length in bits, and either sign.
std::uint64_t any_bits() {
  const std::uint64_t bits = below(~0ULL) >> below(64);
  return below(4) == 3 ? ~bits : bits;
}

// By walking `fields`, so that a new field or event is covered without a change here.
template <class T>
void fill(T& value, Writer& writer) {
  if constexpr (DefinitionId<T>) {
    if (below(4) == 0) return;
    typename Defined<T>::Type defined;
    fill(defined, writer);
    value = writer.intern(defined);
  } else if constexpr (HasFields<T>) {
    std::apply([&](auto&... field) { (fill(field, writer), ...); }, value.fields());
  } else if constexpr (kIsList<T> || std::is_same_v<T, std::string>) {
    value.resize(below(4));
    for (auto& item : value) fill(item, writer);
  } else if constexpr (std::is_same_v<T, double>) {
    value = std::ldexp(static_cast<double>(static_cast<std::int64_t>(any_bits())),
                       static_cast<int>(below(1800)) - 900);
  } else if constexpr (std::is_same_v<T, bool>) {
    value = below(2) == 1;
  } else {
    value = static_cast<T>(any_bits());
  }
}

Event any_event(Writer& writer) {
  static const auto kKinds = []<std::size_t... Index>(std::index_sequence<Index...>) {
    return std::array{Event(std::in_place_index<Index>)...};
  }(std::make_index_sequence<std::variant_size_v<Event>>());
  Event event = kKinds[below(kKinds.size())];
  std::visit([&](auto& value) { fill(value, writer); }, event);
  if (auto* run = std::get_if<GraphRun>(&event)) {
    run->durations.resize(writer.definitions()[run->graph].kernels.size(), 1);
    for (Ticks& duration : run->durations) duration >>= 8;
    if (!run->waits.empty()) run->waits = run->durations;
    for (Ticks& wait : run->waits) wait = below(wait + 1);
  }
  if (auto* frame = std::get_if<StackFrame>(&event)) {
    frame->number |= 1;
    frame->callers_distance = frame->callers_distance % frame->number + 1;
  }
  return event;
}

struct RandomTrace {
  ScratchFile file;
  std::vector<std::string> events;
  std::map<std::size_t, std::size_t> events_by_chunk_end{{0, 0}};

  RandomTrace() {
    Writer writer(file.descriptor(), static_cast<Codec>(below(3)));
    std::vector<Event> written;
    for (std::uint64_t chunks = 1 + below(3); chunks > 0; --chunks) {
      for (std::uint64_t count = below(6); count > 0; --count)
        writer.write(written.emplace_back(any_event(writer)));
      writer.flush();
      events_by_chunk_end[file.bytes().size()] = without_repeats(written).size();
    }
    events = spelled_out(without_repeats(written), writer.definitions());
  }

  // Each chunk repeats the clock snapshots that it needs.
  static std::vector<Event> without_repeats(const std::vector<Event>& all) {
    std::vector<Event> kept;
    for (const Event& event : all) {
      if (!std::holds_alternative<ClockSnapshot>(event) || std::ranges::count(kept, event) == 0)
        kept.push_back(event);
    }
    return kept;
  }

  std::vector<std::string> read() const {
    Reader reader(file.path());
    const std::vector<Event> found = without_repeats(read_all(reader));
    RC_ASSERT(reader.damage().damaged_bytes + reader.damage().damaged_records == 0U);
    return spelled_out(found, reader.definitions());
  }
};

TEST(AnyTrace, IsReadAsItWasWritten) {
  EXPECT_TRUE(rc::check([] {
    const RandomTrace trace;
    RC_ASSERT(trace.read() == trace.events);
  }));
}

TEST(AnyTrace, CutAnywhereGivesTheEventsOfItsWholeChunks) {
  EXPECT_TRUE(rc::check([] {
    const RandomTrace trace;
    const std::string bytes = trace.file.bytes();
    for (int cuts = 0; cuts < 8; ++cuts) {
      const std::size_t size = 1 + below(bytes.size());
      trace.file.replace(bytes.substr(0, size));
      std::vector<std::string> expected = trace.events;
      expected.resize(std::prev(trace.events_by_chunk_end.upper_bound(size))->second);
      RC_ASSERT(trace.read() == expected);
    }
  }));
}

// Work of any kind, on a thread or a device, which may overlap other work and outlast its phase.
void write_any_work(testing::ScratchTrace& trace, PhaseId phase, Ticks phase_begin) {
  Writer& writer = trace.writer;
  const TrackId track = writer.intern(
      Track{.kind = static_cast<TrackKind>(below(2)), .device = writer.intern("GPU")});
  const Ticks begin = phase_begin + below(1000);
  const Ticks length = below(500);
  const LaunchId launch = below(2) * (phase_begin + below(3));
  const StringId name = writer.intern("work");
  const KernelId kernel = trace.kernel("kernel");
  const GraphId graph = writer.intern(Graph{{kernel, KernelId{}}});
  const std::array<Event, 6> kinds = {
      KernelSpan{track, kernel, phase, launch, begin, length},
      Transfer{track, name, phase, launch, begin, length},
      Launch{trace.thread, name, phase, launch, begin, 5, static_cast<std::uint32_t>(below(3))},
      Span{trace.thread, static_cast<SpanKind>(below(6)), name, phase, begin, length},
      GraphRun{trace.thread, graph, phase, 0, false, begin, {length, below(100)}},
      MissingTimes{name, phase, launch, 1}};
  writer.write(kinds[below(kinds.size())]);
}

void write_any_phase(testing::ScratchTrace& trace, PhaseId phase) {
  Writer& writer = trace.writer;
  const std::array names = {writer.intern("prefill"), writer.intern("decode"),
                            writer.intern("mixed")};
  const Ticks begin = 1000 * phase;
  writer.write(PhaseBegin{phase,
                          trace.thread,
                          begin,
                          names[below(names.size())],
                          1 + below(2),
                          static_cast<PhaseDetail>(below(4)),
                          {{0, 0, 3, names[0]}, {1, 5, 1, names[1]}},
                          below(4) == 3,
                          {},
                          {},
                          0,
                          below(3) == 2});
  for (std::uint64_t count = below(6); count > 0; --count) write_any_work(trace, phase, begin);
  if (below(8) < 7)
    writer.write(PhaseEnd{phase, trace.thread, begin + below(1200), below(2) * below(300), 4, 1});
  for (std::uint64_t count = below(3); count > 0; --count) write_any_work(trace, phase, begin);
}

void assert_adds_up(const analysis::TimeSplit& split, double total_ms) {
  const std::array parts = {split.kernels_ms, split.transfers_ms, split.device_idle_ms,
                            split.host_ms, split.unobserved_ms};
  RC_ASSERT(std::ranges::min(parts) >= 0);
  RC_ASSERT(std::abs(std::accumulate(parts.begin(), parts.end(), -total_ms)) < 1e-12);
}

TEST(AnyPhase, IsTheSumOfItsParts) {
  EXPECT_TRUE(rc::check([] {
    testing::ScratchTrace trace;
    for (PhaseId phase = 1, last = 1 + below(5); phase <= last; ++phase)
      write_any_phase(trace, phase);
    const analysis::Summary summary = trace.summarize();
    RC_ASSERT(!summary.totals.phases.empty());
    for (const auto& phase : summary.totals.phases) assert_adds_up(phase.split, phase.total_ms);
    for (const auto& batch : summary.batches) assert_adds_up(batch.split, batch.total_ms);
  }));
}

// Phases of several threads, with pauses, untouched steps and work that outlasts them.
TEST(AnyRun, IsTheSumOfItsPhasesAndWhatLiesOutside) {
  EXPECT_TRUE(rc::check([] {
    testing::ScratchTrace trace;
    const std::uint64_t start_ns = below(1000);
    trace.writer.write(Property{.key = trace.writer.intern("recording.command_start_ns"),
                                .number = static_cast<std::int64_t>(start_ns)});
    const PhaseId last = 1 + below(12);
    for (PhaseId phase = 1; phase <= last; ++phase) {
      trace.thread =
          trace.writer.intern(Track{.pid = 7, .tid = static_cast<std::int64_t>(below(3))});
      if (below(8) == 7) trace.writer.write(Pause{7, 1000 * phase, 1000 * phase + below(900)});
      write_any_phase(trace, phase);
    }
    const std::uint64_t end_ns = 1000 * last + 3000 + below(5000);
    trace.writer.write(RecordingEnd{end_ns});

    const analysis::Summary summary = trace.summarize();
    const analysis::WallTime wall = summary.wall_time.value_or(analysis::WallTime());
    double parts_ms = wall.outside_ms + wall.probe_ms - wall.overlap_ms;
    for (const auto& phase : summary.totals.phases) parts_ms += phase.total_ms;
    RC_ASSERT(std::min({wall.outside_ms, wall.probe_ms, wall.overlap_ms}) >= 0);
    RC_ASSERT(std::abs(parts_ms - static_cast<double>(end_ns - start_ns) / 1e6) < 1e-9);
    RC_ASSERT(std::abs(parts_ms - wall.total_ms) < 1e-9);
  }));
}

}  // namespace
}  // namespace lmprof::trace
