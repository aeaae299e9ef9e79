// From a ring to the file, with the test in the probe's place.
#include "record/sources/drain.h"

#include <gmock/gmock.h>

#include <random>

#include "record/session/shared_session.h"
#include "unit/scratch_trace.h"

namespace lmprof::record {
namespace {

using abi::Priority;
using abi::Tag;
using ::testing::ElementsAre;
using testing::only;

class DrainTest : public ::testing::Test {
 protected:
  // By default, a clock so slow that no time is rounded.
  explicit DrainTest(abi::Ticks ticks_per_ms = 1) {
    session.header().ticks_per_ms = ticks_per_ms;
    drain.emplace(session, clock, trace.writer);
  }

  abi::RingWriter claim(std::size_t index) {
    abi::RingControl& control = session.header().rings[index];
    control.pid = getpid();
    abi::RingWriter ring(control, session.ring_words(index));
    ring.write(Priority::kPhase, start, abi::ThreadRecord{getpid(), static_cast<int>(index)});
    return ring;
  }

  abi::NameId name(std::string_view text) {
    const auto length = static_cast<std::uint32_t>(text.size());
    const abi::NameId id = session.header().name_bytes.fetch_add(4 + length);
    char* entry = reinterpret_cast<char*>(&session.header()) + abi::kHeaderBytes + id;
    std::memcpy(entry, &length, 4);
    std::copy(text.begin(), text.end(), entry + 4);
    return id;
  }

  // Nodes 0, 1 and 3 do work. Node 2 is a view.
  void describe(abi::RingWriter& ring) {
    const std::array<abi::NodeInfo, 3> nodes = {{{0, name("norm"), name("RMS_NORM"), 0, 0},
                                                 {1, name("attn_norm"), name("MUL"), 0, 0},
                                                 {3, name("q"), name("MUL_MAT"), 0, 0}}};
    ring.write(Priority::kPhase, start + 1, abi::GraphRecord{kGraph},
               std::as_bytes(std::span(nodes)));
  }

  void begin_lane(abi::RingWriter& ring, std::uint32_t lane, std::uint32_t lanes) const {
    ring.write(Priority::kKernel, start + 2,
               abi::LaneBeginRecord{.graph = kGraph, .lane = lane, .lanes = lanes});
  }

  void stamp(abi::RingWriter& ring, Tag tag, abi::Ticks time, std::uint32_t value = 0) const {
    ring.stamp(abi::make_stamp(tag, start + time, value));
  }

  std::vector<trace::Event> finish() {
    drain->finish();
    trace.writer.flush();
    reader = std::make_unique<trace::Reader>(trace.file.path());
    return testing::read_all(*reader);
  }

  const std::string& text(trace::StringId id) const { return reader->definitions()[id]; }

  std::vector<std::string> ops_of(const trace::GraphRun& run) const {
    const trace::Definitions& defined = reader->definitions();
    std::vector<std::string> ops;
    for (const trace::KernelId id : defined[run.graph].kernels) ops.push_back(text(defined[id].op));
    return ops;
  }

  static constexpr std::uint64_t kGraph = 99;
  ProbeClock clock;
  abi::Ticks start = clock.now();
  SharedSession session{abi::Level::kKernel, clock};
  testing::ScratchTrace trace;
  std::optional<Drain> drain;
  std::unique_ptr<trace::Reader> reader;
};

TEST_F(DrainTest, SkippedNodesAreFusedAndViewsAreGaps) {
  abi::RingWriter ring = claim(0);
  describe(ring);
  begin_lane(ring, 0, 1);
  stamp(ring, Tag::kNodeStart, 10, 0);
  stamp(ring, Tag::kNodeStart, 30, 2);
  stamp(ring, Tag::kNodeStart, 35, 3);
  ring.write(Priority::kClosing, start + 100, abi::LaneEndRecord{start + 100});

  const auto runs = only<trace::GraphRun>(finish());
  ASSERT_EQ(runs.size(), 1);
  EXPECT_THAT(ops_of(runs[0]), ElementsAre("RMS_NORM+MUL", "", "MUL_MAT"));
  EXPECT_THAT(runs[0].durations, ElementsAre(20, 5, 65));
  const trace::Definitions& defined = reader->definitions();
  EXPECT_EQ(text(defined[defined[runs[0].graph].kernels[0]].name), "attn_norm");
}

TEST_F(DrainTest, EndedThreadsAreForgottenAndIdleOnesAreNot) {
  constexpr int kThreads = 10'000;
  abi::RingWriter idle = claim(0);
  abi::RingWriter reused = claim(1);
  const abi::SpanRecord range{.begin = start, .end = start + 1, .name = name("range")};
  std::size_t most_tracks = 0;
  for (int tid = 1; tid <= kThreads; ++tid) {
    reused.write(Priority::kPhase, start, abi::ThreadRecord{getpid(), tid});
    reused.write(Priority::kPhase, start, range);
    if (tid % 500 == 0) drain->round();
    most_tracks = std::max(most_tracks, trace.writer.definitions().track_count());
  }
  idle.write(Priority::kPhase, start, range);
  EXPECT_LT(most_tracks, kThreads * 2 / 3);

  std::set<std::int64_t> threads;
  for (const trace::Span& span : only<trace::Span>(finish())) {
    ASSERT_EQ(reader->definitions()[span.track].pid, getpid());
    threads.insert(reader->definitions()[span.track].tid);
  }
  EXPECT_EQ(threads.size(), kThreads + 1);
}

struct GenerationTest : DrainTest {
  void begin_run() {
    begin_lane(ring, 0, 1);
    stamp(ring, Tag::kNodeStart, 10, 0);
    stamp(ring, Tag::kNodeStart, 30, 3);
  }
  void end_run() { ring.write(Priority::kClosing, start + 100, abi::LaneEndRecord{start + 100}); }
  void run() {
    begin_run();
    end_run();
  }
  void pass(int generations) {
    drain->round();
    while (generations-- > 0) drain->end_generation();
  }
  // Of all runs, in order.
  std::vector<std::string> recorded_ops() {
    std::vector<std::string> ops;
    for (const auto& piece : only<trace::GraphRun>(finish()))
      std::ranges::copy(ops_of(piece), std::back_inserter(ops));
    return ops;
  }

  abi::RingWriter ring = claim(0);
};

TEST_F(GenerationTest, AGraphLastsUntilTheEndOfTheNextGeneration) {
  describe(ring);
  run();
  pass(1);
  run();
  pass(1);
  run();
  EXPECT_EQ(session.header().graph_generation, 2);
  EXPECT_THAT(recorded_ops(), ElementsAre("RMS_NORM+MUL", "MUL_MAT", "RMS_NORM+MUL", "MUL_MAT"));
  EXPECT_GT(trace.summarize().recording.lost_events, 0);
}

TEST_F(GenerationTest, AGraphThatIsDescribedAgainIsTheSameToAReader) {
  for (const int generations : {1, 1, 2, 0}) {
    describe(ring);
    run();
    pass(generations);
  }
  const auto runs = only<trace::GraphRun>(finish());
  ASSERT_EQ(runs.size(), 4);
  for (const trace::GraphRun& each : runs) EXPECT_EQ(each.graph, runs[0].graph);
}

TEST_F(GenerationTest, ARunningGraphAndAnOpOutlastAnyNumber) {
  ring.write(Priority::kPhase, start, abi::OpDescriptionRecord{.identity = 5, .name = name("add")});
  describe(ring);
  begin_run();
  pass(3);
  end_run();
  ring.write(Priority::kKernel, start + 120, abi::OpRecord{.begin = start + 110, .identity = 5});

  EXPECT_THAT(recorded_ops(), ElementsAre("RMS_NORM+MUL", "MUL_MAT"));
  const trace::KernelSpan span = only<trace::KernelSpan>(finish()).at(0);
  EXPECT_EQ(text(reader->definitions()[span.kernel].name), "add");
}

TEST_F(GenerationTest, APassingOpLastsUntilTheEndOfTheNextGeneration) {
  const auto describe_op = [&] {
    ring.write(Priority::kPhase, start,
               abi::OpDescriptionRecord{.identity = 5, .name = name("add"), .is_passing = 1});
  };
  const auto run_op = [&](abi::Ticks duration) {
    ring.write(Priority::kKernel, start + duration, abi::OpRecord{.begin = start, .identity = 5});
  };
  describe_op();
  pass(1);
  run_op(1);
  describe_op();
  pass(1);
  run_op(2);
  pass(1);
  run_op(3);
  describe_op();
  run_op(4);

  const auto spans = only<trace::KernelSpan>(finish());
  ASSERT_EQ(spans.size(), 3);
  EXPECT_EQ(spans[2].duration, 4);
  for (const trace::KernelSpan& span : spans) EXPECT_EQ(span.kernel, spans[0].kernel);
  EXPECT_EQ(text(reader->definitions()[spans[0].kernel].name), "add");
}

struct NanosecondDrainTest : DrainTest {
  NanosecondDrainTest() : DrainTest(1'000'000) {}
};

TEST_F(NanosecondDrainTest, RoundingErrorsDoNotAddUp) {
  abi::RingWriter ring = claim(0);
  describe(ring);
  begin_lane(ring, 0, 1);
  stamp(ring, Tag::kNodeStart, 10, 0);
  stamp(ring, Tag::kNodeStart, 40, 1);
  stamp(ring, Tag::kNodeStart, 70, 3);
  ring.write(Priority::kClosing, start + 100, abi::LaneEndRecord{start + 100});
  EXPECT_THAT(only<trace::GraphRun>(finish()).at(0).durations, ElementsAre(16, 32, 32));
}

TEST_F(DrainTest, AWorkersLaneFindsItsGraphInALaterRingAndAddsUpItsWaits) {
  abi::RingWriter worker = claim(0);
  abi::RingWriter launcher = claim(1);
  describe(launcher);
  begin_lane(worker, 1, 2);
  stamp(worker, Tag::kNodeStart, 10, 0);
  stamp(worker, Tag::kWaitEnd, 23, 3);
  stamp(worker, Tag::kNodeStart, 23, 3);
  for (const abi::Ticks time : {30, 50}) {
    stamp(worker, Tag::kWaitBegin, time);
    stamp(worker, Tag::kWaitEnd, time + 4, abi::kLongWait);
  }

  const auto runs = only<trace::GraphRun>(finish());
  ASSERT_EQ(runs.size(), 1);
  EXPECT_THAT(runs[0].durations, ElementsAre(13, 31));
  EXPECT_THAT(runs[0].waits, ElementsAre(3, 8));
}

// Two threads run a graph of two nodes, with a barrier after each. A tick is a nanosecond.
struct BarrierTest : NanosecondDrainTest {
  struct Wait {
    abi::Ticks begin;
    abi::Ticks end;  // 0 if it is not timed
  };
  using Waits = std::array<Wait, 2>;

  BarrierTest() {
    start -= 10'000'000;  // so that no stamp lies in the future
    rings = {claim(0), claim(1)};
    describe(rings[0]);
  }

  void play_lane(std::uint32_t lane, const Waits& waits) {
    abi::RingWriter& ring = rings[lane];
    ring.write(Priority::kKernel, start + 2,
               abi::LaneBeginRecord{.graph = kGraph, .lane = lane, .lanes = 2, .run = run_count});
    abi::Ticks time = 16;
    for (const std::uint32_t place : {0, 1}) {
      const auto [begin, end] = waits[place];
      stamp(ring, Tag::kNodeStart, time, 3 * place);
      if (end == 0) stamp(ring, Tag::kWaitBegin, begin, abi::kEndNotTimed);
      if (end != 0) stamp(ring, Tag::kWaitEnd, end, static_cast<std::uint32_t>(end - begin));
      time = std::max(begin, end);
    }
    if (lane == 0) ring.write(Priority::kClosing, start + 3, abi::LaneEndRecord{start + time});
  }

  void play(const Waits& first, const Waits& second) {
    play_lane(0, first);
    play_lane(1, second);
    ++run_count;
    start += 4;
  }

  std::uint32_t verdict_after(int runs, abi::Ticks wake_up) {
    for (int run = 0; run < runs; ++run) {
      const Waits waits = {{{800, 800 + wake_up}, {2'000'000, 2'000'000}}};
      play(waits, waits);
    }
    drain->round();
    return session.header().quickly_waking_lanes;
  }

  std::array<abi::RingWriter, 2> rings;
  std::uint32_t run_count = 0;
};

TEST_F(BarrierTest, AnUntimedWaitEndsAsLongAfterTheLastArrivalAsTheTimedOnesDid) {
  // The first lane wakes after 160 and 32 ticks, and the second after 320 and 64.
  play({{{816, 1776}, {3216, 3248}}}, {{{1616, 1936}, {2416, 3280}}});
  play({{{3216, 0}, {4016, 0}}}, {{{1616, 0}, {6416, 0}}});

  const auto runs = only<trace::GraphRun>(finish());
  ASSERT_EQ(runs.size(), 4);
  EXPECT_THAT(runs[2].durations, ElementsAre(3360, 3072));
  EXPECT_THAT(runs[2].waits, ElementsAre(160, 2432));
  EXPECT_THAT(runs[3].durations, ElementsAre(3520, 2944));
  EXPECT_THAT(runs[3].waits, ElementsAre(1920, 64));
}

TEST_F(BarrierTest, AWaitIsKeptUntilTheOtherLaneHasArrived) {
  play_lane(1, {{{816, 0}, {2416, 0}}});
  drain->round();
  play_lane(0, {{{1616, 0}, {3216, 0}}});
  const auto runs = only<trace::GraphRun>(finish());
  ASSERT_EQ(runs.size(), 2);
  EXPECT_THAT(runs[1].waits, ElementsAre(800, 800));
}

TEST_F(BarrierTest, WithoutTheOtherLaneTheRestOfTheRunIsUnobserved) {
  play_lane(0, {{{1616, 1648}, {3216, 0}}});
  const std::vector<trace::Event> events = finish();
  EXPECT_THAT(only<trace::GraphRun>(events).at(0).durations, ElementsAre(1632));
  const trace::Span rest = only<trace::Span>(events).at(0);
  EXPECT_EQ(rest.kind, trace::SpanKind::kUnobserved);
  EXPECT_EQ(rest.duration, 3216 - 1648);
}

TEST_F(BarrierTest, ADamagedArrivalDoesNotLengthenAnotherLane) {
  constexpr abi::Ticks kMinutes = abi::Ticks{1} << 40;
  play({{{1616, 0}, {3216, 0}}}, {{{kMinutes, 0}, {kMinutes + 16, 0}}});
  const std::vector<trace::Event> events = finish();
  EXPECT_THAT(only<trace::GraphRun>(events), ::testing::IsEmpty());
  EXPECT_EQ(only<trace::Span>(events).at(0).duration, 3200);
}

TEST_F(BarrierTest, ProbesTimeEveryEndUnlessThreadsWakeQuickly) {
  EXPECT_EQ(verdict_after(10, 200), 0) << "too few to tell";
  EXPECT_EQ(verdict_after(200, 200), 2);
  // Beside the long second node, these take little of the time.
  EXPECT_EQ(verdict_after(200, 20'000), 0);
  EXPECT_EQ(verdict_after(200, 200), 2);
  // These are few, but long.
  verdict_after(10, 1'000'000);
  EXPECT_EQ(verdict_after(140, 200), 0);
}

TEST_F(DrainTest, ANodeThatWasRunningAtACrashIsLeftOut) {
  abi::RingWriter ring = claim(0);
  describe(ring);
  begin_lane(ring, 0, 1);
  stamp(ring, Tag::kNodeStart, 10, 0);
  stamp(ring, Tag::kNodeStart, 30, 1);
  const auto runs = only<trace::GraphRun>(finish());
  ASSERT_EQ(runs.size(), 1);
  EXPECT_THAT(ops_of(runs[0]), ElementsAre("RMS_NORM"));
}

TEST_F(DrainTest, DeviceWorkAndCountersReachTheFile) {
  abi::RingWriter ring = claim(0);
  const auto put = [&](const auto& record) { ring.write(Priority::kPhase, start, record); };
  put(abi::QueueRecord{.queue = 5, .clock = 6, .name = name("queue")});
  put(abi::ClockRecord{.ticks = 1000, .host_ns = clock.origin_ns() + 50, .clock = 6});
  put(abi::LaunchRecord{start, start + 3, 77, 0, name("enqueue")});
  put(abi::KernelRecord{.begin = 1100,
                        .end = 1130,
                        .queued = 1060,
                        .launch = 77,
                        .queue = 5,
                        .name = name("gemm"),
                        .global_size = {64, 2}});
  put(abi::TransferRecord{.begin = 1130, .end = 1140, .bytes = 9, .queue = 5});
  put(abi::SpanRecord{start, start + 8, 0, name("step_1"), abi::SpanKind::kMarker});
  put(abi::CounterRecord{start, 2.5, name("load"), name("%")});

  const std::vector<trace::Event> events = finish();
  const trace::KernelSpan kernel = only<trace::KernelSpan>(events).at(0);
  EXPECT_EQ(reader->definitions()[kernel.track].kind, trace::TrackKind::kQueue);
  EXPECT_EQ(reader->to_ns(kernel.track, kernel.begin), 150);
  EXPECT_EQ(kernel.queued_before, 40);
  EXPECT_THAT(reader->definitions()[kernel.kernel].global_size, ElementsAre(64, 2));
  EXPECT_EQ(only<trace::Launch>(events).at(0).launch, kernel.launch);
  EXPECT_EQ(only<trace::Transfer>(events).at(0).track, kernel.track);
  EXPECT_EQ(text(only<trace::Span>(events).at(0).name), "step_1");
  EXPECT_EQ(only<trace::Counter>(events).at(0).value, 2.5);
}

TEST_F(DrainTest, LossesAreCountedOnce) {
  abi::RingWriter ring = claim(0);
  ring.count_lost_kernels(5);
  drain->round();
  ring.count_lost_kernels(2);
  ring.count_lost_record();
  finish();
  EXPECT_EQ(trace.summarize().recording.lost_events, 8);
}

TEST_F(DrainTest, AScribbledRingIsReportedAndSparesTheOthers) {
  abi::RingWriter victim = claim(0);
  std::mt19937_64 random(1);
  for (int word = 0; word < 20'000; ++word) {
    const auto kind = static_cast<abi::RecordKind>(random() % 18);
    victim.stamp(word % 9 == 0 ? abi::make_header(kind, random() % 200)
                               : random() >> (random() % 64));
  }
  claim(1).write(Priority::kPhase, start, abi::NoteRecord{name("intact")});
  finish();
  const analysis::RecordingFacts facts = trace.summarize().recording;
  EXPECT_GT(facts.lost_events, 0);
  EXPECT_THAT(facts.notes, ::testing::Contains("intact"));
}

TEST_F(DrainTest, AScribbledHeaderCostsNoEventAndShiftsNoTime) {
  session.header().ticks_per_ms = 1ULL << 50;
  abi::RingWriter ring = claim(0);
  drain->round();
  session.header().rings[0].pid = -1;
  drain->round();
  ring.write(Priority::kPhase, start, abi::ClockRecord{.ticks = ~0ULL, .clock = kProbeClockId});
  describe(ring);
  begin_lane(ring, 0, 1);
  stamp(ring, Tag::kNodeStart, 10, 3);
  ring.write(Priority::kClosing, start + 100, abi::LaneEndRecord{start + 100});

  const std::vector<trace::Event> events = finish();
  EXPECT_THAT(only<trace::GraphRun>(events).at(0).durations, ElementsAre(90));
  for (const auto& snapshot : only<trace::ClockSnapshot>(events))
    EXPECT_LE(snapshot.ticks, clock.now());
}

TEST_F(DrainTest, AScribbledNameTableGivesNoMoreThanItHolds) {
  // A long name seems to start at every fourth byte.
  constexpr std::uint32_t kNames = 1500;
  auto* table = reinterpret_cast<std::uint32_t*>(&session.header()) + abi::kHeaderBytes / 4;
  abi::RingWriter ring = claim(0);
  for (std::uint32_t place = 1; place <= kNames; ++place) {
    table[place] = abi::kMaxNameBytes - place;
    ring.write(Priority::kPhase, start, abi::NoteRecord{4 * place});
  }
  const std::vector<trace::Event> events = finish();
  std::size_t bytes = 0;
  for (const trace::Note& note : only<trace::Note>(events)) bytes += text(note.text).size();
  EXPECT_LE(bytes, abi::kNameTableBytes);
  EXPECT_GT(only<trace::Loss>(events).at(0).events, 0);
}

}  // namespace
}  // namespace lmprof::record
