#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <limits>
#include <set>

#include "unit/scratch_trace.h"
#include "unit/spelled_out.h"

namespace lmprof::trace {
namespace {

using ::testing::HasSubstr;
using testing::only;
using testing::read_all;
using testing::ScratchFile;
using ::testing::ThrowsMessage;

std::vector<Event> one_of_each(Writer& writer) {
  const auto text = [&](std::string_view value) { return writer.intern(value); };
  const TrackId thread = writer.intern(Track{TrackKind::kThread, 1, 10, 11, text("p"), text("t")});
  const TrackId other_process = writer.intern(Track{TrackKind::kThread, 1, 20, 20, text("child")});
  const TrackId queue =
      writer.intern(Track{TrackKind::kQueue, 2, 10, 1, text("p"), text("queue"), text("GPU")});
  const TrackId sensor = writer.intern(Track{.kind = TrackKind::kSensor, .name = text("battery")});
  const KernelId node = writer.intern(Kernel{text("ffn_up"),
                                             text("MUL_MAT"),
                                             3,
                                             text("CPU"),
                                             text("BLAS"),
                                             text("step"),
                                             false,
                                             {text("f32"), {5, 6}},
                                             {{text("q4_0"), {7}}}});
  const KernelId shader = writer.intern(Kernel{.name = text("gemm"),
                                               .device = text("GPU"),
                                               .opaque = true,
                                               .global_size = {64, 2, 1},
                                               .local_size = {8},
                                               .node = text("ffn_up")});
  const GraphId graph = writer.intern(Graph{{node, KernelId{}, node}});
  constexpr auto kHuge = std::numeric_limits<std::uint64_t>::max();
  return {
      RecordingBegin{-5, kHuge, {text("prog"), text("***")}},
      ClockSnapshot{2, 1000, -40, 3},
      Property{9, text("settings.threads"), {}, std::numeric_limits<std::int64_t>::min()},
      Note{text(std::string("nul\0 and \xff", 10))},
      Loss{text("why"), 12},
      ProbeCost{thread, 77},
      PhaseBegin{4,
                 thread,
                 100,
                 text("made up"),
                 9,
                 PhaseDetail::kKernels,
                 {{0, -1, 5, text("prefill")}, {3, 40, 1, text("decode")}},
                 true},
      GraphRun{thread, graph, 4, 1, true, 101, {1, 200, 70000}, {0, 0, 9}},
      Launch{thread, text("enqueue"), 4, kHuge, 102, 3, 2},
      MissingTimes{text("device lost"), 4, kHuge, 1},
      PhaseEnd{4, other_process, 900, 5, 6, 2, true},
      KernelSpan{queue, shader, 4, kHuge, 2000, 30, 8, 4, 11},
      Transfer{queue, text("read"), 4, 6, 2030, 10, 1ULL << 40},
      Span{other_process, SpanKind::kMarker, text("step_7"), 0, 5, 50, text("server"), true},
      ThreadName{7, -8, text("worker")},
      DroppedMarkers{text("never ended"), kHuge},
      Counter{sensor, text("power"), text("W"), 33, -1.0 / 3},
      Attachment{thread, text("profile"), text("chrome-json"), std::string("[\0]", 3)},
      RecordingEnd{1234, 137, 9},
      SequenceChange{9, SequenceChange::Kind::kCopied, 2, -3},
      Pause{7, 5, kHuge},
      StackFrame{9, 2, text("main"), text("engine"), text("ab12"), kHuge},
      StackSample{thread, 40, 9, 1000, 7},
      ExpertUse{3, 2, 20, 1ULL << 33, {0, 7, 33}},
      Unanswered{70, 1ULL << 40},
      PhaseBegin{.phase = 5, .track = thread, .sequences = {{.seen_before = 3, .servers_id = 9}}},
      PhaseEnd{.phase = 5, .track = thread, .padding = 11},
      PhaseBegin{.phase = 6, .track = thread, .thinned = true},
      Thinned{3, 1ULL << 50},
      DroppedWork{queue, 6, 600, 2040},
  };
}

class TraceCodec : public ::testing::TestWithParam<Codec> {};
INSTANTIATE_TEST_SUITE_P(All, TraceCodec,
                         ::testing::Values(Codec::kNone, Codec::kZstd, Codec::kZstdOfDifferences));

TEST_P(TraceCodec, EveryKindOfEventComesBackAsWritten) {
  const ScratchFile file;
  Writer writer(file.descriptor(), GetParam());
  const std::vector<Event> events = one_of_each(writer);
  std::set<std::size_t> kinds;
  for (const Event& event : events) {
    writer.write(event);
    kinds.insert(event.index());
  }
  writer.flush();
  ASSERT_EQ(kinds.size(), std::variant_size_v<Event>);

  Reader reader(file.path());
  const std::vector<Event> read = read_all(reader);
  EXPECT_EQ(spelled_out(read, reader.definitions()), spelled_out(events, writer.definitions()));
}

// It pins each record's number and the order of its fields. Kinds that are newer than the file go
// to the end of one_of_each.
TEST(ReleasedTrace, EveryKindOfEventOfVersion1IsReadAsItWasWritten) {
  const ScratchFile unused;
  Writer writer(unused.descriptor());
  std::vector<Event> events = one_of_each(writer);
  Reader reader("tests/released/0.1.0/every_record.lmtrace");
  const std::vector<Event> read = read_all(reader);
  ASSERT_EQ(read.size(), 19);
  events.resize(read.size());
  EXPECT_EQ(spelled_out(read, reader.definitions()), spelled_out(events, writer.definitions()));
}

TEST(TraceFile, WhatWasForgottenIsDefinedAgainAndReadAsOne) {
  testing::ScratchTrace trace;
  Writer& writer = trace.writer;
  const auto write_run = [&] {
    const Graph graph{{trace.kernel("a"), trace.kernel("b", 1), trace.kernel("c", 2)}};
    writer.write(
        GraphRun{.track = trace.thread, .graph = writer.intern(graph), .durations = {1, 2, 3}});
    return graph.kernels;
  };
  const std::vector<KernelId> first = write_run();
  writer.keep_only({first[1], first[1], KernelId{}});
  EXPECT_EQ(writer.definitions()[first[0]], Kernel{});
  EXPECT_EQ(writer.definitions()[first[1]].layer, 1);
  const std::vector<KernelId> second = write_run();
  EXPECT_THAT(second, ::testing::ElementsAre(KernelId{4}, first[1], KernelId{5}));
  writer.keep_only({second[2], first[0]});
  EXPECT_THAT(write_run(), ::testing::ElementsAre(KernelId{6}, KernelId{7}, second[2]));
  // A kept id after the reader has dropped its own.
  writer.keep_only({second[2]});
  write_run();
  writer.flush();

  Reader reader(trace.file.path());
  const std::vector<GraphRun> runs = only<GraphRun>(read_all(reader));
  ASSERT_EQ(runs.size(), 4);
  for (const GraphRun& run : runs) EXPECT_EQ(run.graph, runs[0].graph);
}

TEST(TraceFile, AForgottenTrackIsDefinedAgainAndReadAsOne) {
  testing::ScratchTrace trace;
  Writer& writer = trace.writer;
  const auto write_on = [&](std::int64_t tid) {
    const StringId name = writer.intern_for_track("thread " + std::to_string(tid));
    const TrackId track = writer.intern(Track{.pid = 7, .tid = tid, .name = name});
    writer.write(Span{track, SpanKind::kMarker, writer.intern("thread 3")});
    return track;
  };
  const std::array first = {write_on(1), write_on(2), write_on(3), write_on(4)};
  const std::array names = {writer.definitions()[first[0]].name, writer.intern("thread 3")};
  for (int sweep = 0; sweep < 2; ++sweep) {
    EXPECT_EQ(writer.definitions()[first[0]].tid, 1);
    writer.hold(first[1]);
    writer.forget_tracks([](const Track& track) { return track.tid == 4; });
  }
  EXPECT_EQ(writer.definitions().track_count(), 2);
  EXPECT_EQ(writer.definitions()[names[0]], "");
  EXPECT_EQ(writer.definitions()[names[1]], "thread 3");
  EXPECT_GT(write_on(1), first[3]);
  EXPECT_EQ(write_on(2), first[1]);
  EXPECT_GT(write_on(3), first[3]);
  EXPECT_EQ(write_on(4), first[3]);
  writer.flush();

  Reader reader(trace.file.path());
  const std::vector<Span> spans = only<Span>(read_all(reader));
  ASSERT_EQ(spans.size(), 8);
  for (std::size_t place = 0; place < 4; ++place) {
    EXPECT_EQ(spans[place], spans[place + 4]);
    EXPECT_EQ(reader.definitions()[reader.definitions()[spans[place].track].name],
              "thread " + std::to_string(place + 1));
  }
}

// Three chunks, each with one span that needs the same definitions and clock.
struct ThreeChunks {
  ScratchFile file;
  std::vector<std::size_t> ends;

  ThreeChunks() {
    Writer writer(file.descriptor());
    const TrackId track = writer.intern(Track{.clock = 1});
    writer.write(ClockSnapshot{1, 0, 0});
    writer.write(ClockSnapshot{1, 1000, 500});
    for (Ticks number = 1; number <= 3; ++number) {
      writer.write(Span{track, SpanKind::kMarker, writer.intern("name"), 0, number * 100});
      writer.flush();
      ends.push_back(file.bytes().size());
    }
  }
};

TEST(TraceFile, EveryPrefixGivesItsWholeChunks) {
  const ThreeChunks trace;
  const std::string bytes = trace.file.bytes();
  for (std::size_t size = 1; size <= bytes.size(); ++size) {
    trace.file.replace(bytes.substr(0, size));
    Reader reader(trace.file.path());
    const auto whole = std::count_if(trace.ends.begin(), trace.ends.end(),
                                     [&](std::size_t end) { return end <= size; });
    ASSERT_EQ(only<Span>(read_all(reader)).size(), whole) << size;
  }
}

TEST(TraceFile, ADamagedByteCostsOnlyItsChunk) {
  const ThreeChunks trace;
  const std::string bytes = trace.file.bytes();
  for (std::size_t place = sizeof(FileHeader); place < trace.ends[0]; ++place) {
    std::string damaged = bytes;
    damaged[place] = static_cast<char>(damaged[place] ^ 0x10);
    trace.file.replace(damaged);
    Reader reader(trace.file.path());
    const std::vector<Span> spans = only<Span>(read_all(reader));
    ASSERT_EQ(spans.size(), 2) << place;
    EXPECT_EQ(reader.definitions()[spans[0].name], "name");
    EXPECT_EQ(reader.to_ns(spans[0].track, spans[0].begin), 100);
    EXPECT_GT(reader.damage().damaged_bytes, 0);
  }
}

TEST(TraceFile, AReaderFollowsAGrowingFile) {
  const ThreeChunks trace;
  const std::string bytes = trace.file.bytes();
  trace.file.replace(bytes.substr(0, trace.ends[1] - 3));
  Reader reader(trace.file.path());
  EXPECT_EQ(only<Span>(read_all(reader)).size(), 1);
  trace.file.replace(bytes);
  EXPECT_EQ(only<Span>(read_all(reader)).size(), 2);
  EXPECT_EQ(reader.damage().damaged_bytes, 0);
}

TEST(TraceFile, UnknownChunksRecordsAndFieldsAreSkipped) {
  const ScratchFile file;
  const Writer writer(file.descriptor());
  const std::string unknown_record("\x63\x02zz", 4);
  const std::string longer_end("\x11\x05\x07\x02\x00zz", 7);
  const std::string shorter_end("\x11\x01\x08", 3);
  file.replace(file.bytes() + pack_chunk("\xff\xff", Codec::kNone, static_cast<ChunkKind>(99)) +
               pack_chunk(unknown_record + longer_end + shorter_end, Codec::kNone));
  Reader reader(file.path());
  EXPECT_EQ(read_all(reader), (std::vector<Event>{RecordingEnd{7, 1, 0}, RecordingEnd{8, 0, 0}}));
  EXPECT_EQ(reader.damage().damaged_records + reader.damage().damaged_bytes, 0);
}

TEST(TraceFile, ARecordThatRefersToNothingIsDamage) {
  const ScratchFile file;
  const Writer writer(file.descriptor());
  file.replace(file.bytes() + pack_chunk("\x14\x01\x2a", Codec::kNone));
  Reader reader(file.path());
  EXPECT_TRUE(read_all(reader).empty());
  EXPECT_EQ(reader.damage().damaged_records, 1);
}

TEST(TraceFile, ValuesThatNoRecordingHoldsAreDamage) {
  testing::ScratchTrace trace;
  const GraphId graph = trace.writer.intern(Graph{{trace.kernel("one")}});
  for (const Event& event :
       std::initializer_list<Event>{GraphRun{.graph = graph, .durations = {5, 5}},
                                    GraphRun{.graph = graph, .durations = {5}, .waits = {6}},
                                    GraphRun{.graph = graph, .durations = {Ticks{1} << 63}},
                                    Counter{.value = std::numeric_limits<double>::quiet_NaN()},
                                    Counter{.value = std::numeric_limits<double>::infinity()},
                                    GraphRun{.graph = graph, .durations = {5}, .waits = {5}}}) {
    trace.writer.write(event);
  }
  trace.writer.flush();
  Reader reader(trace.file.path());
  EXPECT_EQ(read_all(reader).size(), 1);
  EXPECT_EQ(reader.damage().damaged_records, 5);
}

TEST(TraceFile, MissingBytesCostOnlyTheirChunk) {
  const ThreeChunks trace;
  trace.file.replace(trace.file.bytes().erase(trace.ends[0] - 9, 5));
  Reader reader(trace.file.path());
  EXPECT_EQ(only<Span>(read_all(reader)).size(), 2);
}

// Searching each of them would take quadratic time.
TEST(TraceFile, ABadChunkInsideAnotherIsNotSearched) {
  const ScratchFile file;
  const Writer writer(file.descriptor());
  const std::string header = file.bytes();
  std::string chunks = pack_chunk("\x11\x01\x08", Codec::kNone);
  for (const std::size_t found : {1, 0}) {
    chunks = pack_chunk(chunks.append("ab"), Codec::kNone);
    chunks.back() = 'c';
    file.replace(header + chunks);
    Reader reader(file.path());
    EXPECT_EQ(read_all(reader).size(), found);
  }
}

TEST(TraceFile, TheWriterKeepsWithinTheLimits) {
  testing::ScratchTrace trace;
  trace.writer.write(Note{trace.writer.intern(std::string(2 * kMaxNameBytes, 'n'))});
  trace.writer.flush();
  trace.writer.write(Attachment{.bytes = std::string(kMaxChunkBytes, 'a')});
  Reader reader(trace.file.path());
  const std::vector<Event> events = read_all(reader);
  ASSERT_EQ(events.size(), 1);
  EXPECT_EQ(reader.definitions()[only<Note>(events).at(0).text].size(), kMaxNameBytes);
  EXPECT_EQ(reader.damage().unwritten_events, 1);
}

TEST(TraceFile, OtherFilesAreRefusedWithTheCause) {
  const ScratchFile file;
  const auto open = [&] { const Reader reader(file.path()); };
  EXPECT_THAT(open, ThrowsMessage<TraceError>(HasSubstr("empty")));
  file.replace("GGUF and so on");
  EXPECT_THAT(open, ThrowsMessage<TraceError>(HasSubstr("not an lmprof trace")));
  const FileHeader newer{.version = kFormatVersion + 1};
  file.replace({reinterpret_cast<const char*>(&newer), sizeof(newer)});
  EXPECT_THAT(open, ThrowsMessage<TraceError>(HasSubstr("newer")));
}

TEST(TraceFile, AFullDiskLosesEventsAndCountsThemButKeepsTheSetup) {
  const ScratchFile file;
  Writer writer(file.descriptor());
  rlimit normal{};
  getrlimit(RLIMIT_FSIZE, &normal);
  const rlimit tight{sizeof(FileHeader) + 5, normal.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  writer.write(Property{.key = writer.intern("kept")});
  writer.write(Span{.name = writer.intern("name")});
  writer.write(Span{.name = writer.intern("name")});
  writer.flush();
  setrlimit(RLIMIT_FSIZE, &normal);
  std::signal(SIGXFSZ, handler);
  writer.write(Span{.name = writer.intern("name")});
  writer.flush();

  Reader reader(file.path());
  const std::vector<Event> events = read_all(reader);
  EXPECT_EQ(only<Span>(events).size(), 1);
  EXPECT_EQ(only<Property>(events).size(), 1);
  EXPECT_EQ(reader.damage().unwritten_events, 2);
  EXPECT_EQ(reader.damage().damaged_bytes, 0);
}

TEST(Crc32, GivesTheStandardCheckValue) { EXPECT_EQ(crc32("123456789"), 0xcbf43926); }

TEST(Clocks, AnUnsureSnapshotDoesNotSqueezeADevicesWork) {
  Clocks clocks;
  clocks.add({1, 1000, 5400, 900});
  clocks.add({1, 2000, 6000, 5});
  EXPECT_EQ(clocks.place_device_time(1, 1100).ns, 5100);
  EXPECT_EQ(clocks.place_device_time(1, 1900).ns, 5900);
}

TEST(Clocks, FollowDriftBetweenSnapshotsAndExtendBeyondThem) {
  Clocks clocks;
  clocks.add({1, 1000, 0});
  clocks.add({1, 3000, 1000});
  clocks.add({1, 1000, 0});
  clocks.add({1, 4000, 2000});
  EXPECT_EQ(clocks.to_ns(1, 0), -500);
  EXPECT_EQ(clocks.to_ns(1, 2000), 500);
  EXPECT_EQ(clocks.to_ns(1, 3500), 1500);
  EXPECT_EQ(clocks.to_ns(1, 5000), 3000);
  EXPECT_EQ(clocks.to_ns(0, 42), 42);
}

}  // namespace
}  // namespace lmprof::trace
