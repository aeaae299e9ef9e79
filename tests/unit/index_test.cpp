// What is kept of a long trace must give what a full read does, and only for that very trace.
#include <gmock/gmock.h>

#include "posix/scratch_folder.h"
#include "report/trace_cache.h"
#include "trace/quantities.h"
#include "unit/index_check.h"

namespace lmprof::analysis {
namespace {

// Forty seconds of a server, in chunks of a second. Each answer is a prompt and 199 steps.
class LongServer : public testing::ScratchTrace {
 public:
  static constexpr std::int32_t kSteps = 4000;
  static constexpr trace::Ticks kStepUs = 10'000;

  LongServer(int timed_every, bool uses_gpu) : uses_gpu_(uses_gpu) {
    writer.write(trace::Property{0, writer.intern("rail.board"), {}, 1});
    writer.write(trace::Property{1, writer.intern("settings.threads"), {}, 2});
    writer.write(trace::ClockSnapshot{5, kDeviceAhead, 0, 2000});
    writer.write(trace::StackFrame{1, 1, writer.intern("main")});
    writer.write(trace::StackFrame{2, 1, writer.intern("log")});
    sample("process 7", trace::quantities::kMinorFaults, 0, 0);
    for (std::int32_t step = 0; step < kSteps; ++step) {
      add_step(step, step % timed_every == 0);
      if (step % 100 == 99) writer.flush();
    }
    // Both are written long after they began.
    writer.write(trace::Span{thread, trace::SpanKind::kMarker, writer.intern("session"), 0,
                             8'500'000 * kUs, 30'000'000 * kUs});
    if (uses_gpu) writer.write(trace::MissingTimes{writer.intern("lost"), late_, late_, 1});
    sample("process 7", trace::quantities::kMinorFaults, kSteps * kStepUs, 900);
    writer.write(trace::RecordingEnd{kSteps * kStepUs * kUs});
    writer.flush();
  }

 private:
  static constexpr trace::Ticks kDeviceAhead = 1'000'000'000'000;

  void sample(const char* subject, const trace::Quantity& quantity, trace::Ticks us, double value) {
    writer.write(trace::Counter{writer.intern(trace::Track{.kind = trace::TrackKind::kSensor,
                                                           .name = writer.intern(subject)}),
                                writer.intern(quantity.name), writer.intern(quantity.unit),
                                us * kUs, value});
  }

  void add_work(trace::PhaseId id, trace::Ticks begin, trace::Ticks up, trace::Ticks down) {
    if (uses_gpu_) {
      writer.write(trace::Launch{thread, {}, id, id, begin + 100 * kUs, kUs, 1});
      // The clock drifts and is read rarely, so where work lies depends on old snapshots too.
      if (id % 200 == 1) {
        writer.write(trace::ClockSnapshot{5, kDeviceAhead + begin + id * id / 1000,
                                          static_cast<std::int64_t>(begin), 2000});
      }
      if (id != late_)
        writer.write(
            trace::KernelSpan{queue_, kernel("up"), id, id, kDeviceAhead + begin + 200 * kUs, up});
      return;
    }
    writer.write(trace::GraphRun{thread, graph_, id, 0, true, begin, {up, down}, {9, 0}});
    writer.write(trace::GraphRun{worker_, graph_, id, 1, true, begin, {up, down}, {0, 9}});
  }

  void add_step(std::int32_t step, bool is_timed) {
    const trace::Ticks us = kStepUs * step;
    const std::int32_t place = step % 200;
    const trace::Ticks up = kUs * (step == 850 ? 5000 : 500 + step / 10);
    const trace::Ticks down = kUs * (2000 + step % 7);
    const trace::StringId name = writer.intern(place == 0 ? kPrefill : kDecode);
    const std::uint32_t tokens = place == 0 ? 16 : 1;
    const trace::PhaseId id = ++last_phase;
    if (step == 1270) late_ = id;
    sample("soc", trace::quantities::kTemperature, us, 40 + step % 31);
    sample("board", trace::quantities::kPower, us, 3 + step % 5);
    // One step's begin was lost, and another's end.
    if (step != 820) {
      writer.write(trace::PhaseBegin{
          .phase = id,
          .track = thread,
          .time = us * kUs,
          .name = name,
          .context = step < 3000 ? 1U : 2U,
          .detail = is_timed ? trace::PhaseDetail::kKernels : trace::PhaseDetail::kKernelsLeftOut,
          .sequences = {{0, place == 0 ? 0 : 15 + place, tokens, name}},
          .untouched = !is_timed});
    }
    for (const trace::TrackId track : {thread, worker_})
      writer.write(trace::StackSample{track, us * kUs + up / 2, 1, 5000 * kUs});
    if (is_timed) add_work(id, us * kUs, up, down);
    if (step != 830) {
      writer.write(
          trace::PhaseEnd{id, thread, us * kUs + up + down + (is_timed ? 50 * kUs : 0), 0, tokens});
    }
    context = step < 3000 ? 1 : 2;
    const trace::PhaseId sampling =
        phase(kSampling, us + 8000, us + 8100, {{kSampling, 16 + place}});
    writer.write(trace::Span{thread, trace::SpanKind::kStep, writer.intern("top-k"), sampling,
                             (us + 8000) * kUs, 60 * kUs});
    writer.write(trace::StackSample{thread, (us + 9000) * kUs, 2, 2000 * kUs});
  }

  bool uses_gpu_;
  trace::PhaseId late_ = 0;
  trace::TrackId worker_ = writer.intern(trace::Track{.pid = 7, .tid = 8});
  trace::TrackId queue_ = writer.intern(
      trace::Track{.kind = trace::TrackKind::kQueue, .clock = 5, .device = writer.intern("GPU")});
  trace::GraphId graph_ = writer.intern(trace::Graph{{kernel("up"), kernel("down")}});
};

class IndexTest : public ::testing::TestWithParam<std::tuple<int, bool>> {
 protected:
  // The filter of the read that makes an index does not matter.
  IndexTest() {
    testing::write_index_of(trace.file.path(), file, {.phase = kPrefill, .time_ns = Range{0, 1e9}});
  }

  LongServer trace{std::get<0>(GetParam()), std::get<1>(GetParam())};
  testing::ScratchFile file;
};
INSTANTIATE_TEST_SUITE_P(TimedEveryAndOnGpu, IndexTest,
                         ::testing::Values(std::tuple(1, false), std::tuple(10, false),
                                           std::tuple(10, true)));

TEST_P(IndexTest, GivesWhatAFullReadDoes) {
  Index index(file.path());
  const RequestRow request = index.request(17);
  EXPECT_EQ(index.request_count(), 20U);
  EXPECT_DOUBLE_EQ(request.begin_ms, 34'000);
  const std::vector<Filter> filters = {
      {.time_ns = Range{0, 1e9}},
      {.time_ns = Range{8e9, 9.5e9}},
      {.phase = kSampling, .time_ns = Range{20.481e9, 20.5e9}},
      {.segment = 2, .time_ns = Range{29e9, kNever}},
      {.time_ns = Range{36e9, kNever}},
      {.time_ns = Range{request.time().begin, request.time().end}, .request = request.id},
      {.time_ns = Range{50e9, 60e9}}};
  for (const Filter& filter : filters) {
    SCOPED_TRACE(filter.time_ns.value_or(Range()).from);
    trace::Reader reader(trace.file.path());
    testing::expect_same_report(index.summarize(reader, filter).value_or(Summary()),
                                trace.summarize(filter));
  }
}

TEST(Index, ReadsOnlyTheChunksAndBlocksNearItsTime) {
  const LongServer trace(1, false);
  const testing::ScratchFile file;
  testing::write_index_of(trace.file.path(), file);
  std::fstream(file.path()).seekp(100) << "damage";  // among the first phases
  trace::Reader reader(trace.file.path());
  std::set<std::uint64_t> chunks;
  reader.watch_with([&](const trace::Event&, std::uint64_t chunk) { chunks.insert(chunk); });
  Index index(file.path());
  EXPECT_EQ(
      index.summarize(reader, {.time_ns = Range{20e9, 21e9}}).value_or(Summary()).tokens.size(),
      100U);
  EXPECT_LE(chunks.size(), 7U);
  trace::Reader again(trace.file.path());
  EXPECT_THROW(index.summarize(again, {.time_ns = Range{0, 1e9}}), DamagedIndex);
}

TEST(Index, HasNoAnswerForAPhaseWhoseWorkCameLate) {
  const LongServer trace(10, true);
  const testing::ScratchFile file;
  testing::write_index_of(trace.file.path(), file);
  trace::Reader reader(trace.file.path());
  EXPECT_FALSE(Index(file.path()).summarize(reader, {.time_ns = Range{12e9, 13e9}}));
}

TEST(Index, FindsTheLaunchOfWorkThatWaitedLongOutsidePhases) {
  testing::ScratchTrace trace;
  const trace::TrackId queue = trace.writer.intern(
      trace::Track{.kind = trace::TrackKind::kQueue, .device = trace.writer.intern("GPU")});
  trace.writer.write(trace::Launch{trace.thread, {}, 0, 1, 1'000'000'000, 1000, 1});
  trace.writer.flush();
  trace.writer.write(trace::KernelSpan{queue, trace.kernel("up"), 0, 1, 9'000'000'000, 1000});
  trace.writer.flush();
  const Summary late =
      testing::summarize_both_ways(trace.file.path(), {.time_ns = Range{8e9, 10e9}});
  EXPECT_DOUBLE_EQ(late.totals.gpu_use.at(0).launch_delay.max_ms, 8000);
}

TEST(Index, FindsEachOfManyRequests) {
  testing::ScratchTrace trace;
  for (trace::Ticks ms = 0; ms < 1100; ++ms) {
    trace.phase(kPrefill, 1000 * ms, 1000 * ms + 500, {{kPrefill, 0, 8}});
    trace.phase(kDecode, 1000 * ms + 500, 1000 * ms + 900, {{kDecode, 8}});
  }
  trace.writer.flush();
  const testing::ScratchFile file;
  testing::write_index_of(trace.file.path(), file);
  for (const std::uint64_t number : {0U, 1023U, 1024U, 1099U})
    EXPECT_DOUBLE_EQ(Index(file.path()).request(number).begin_ms, static_cast<double>(number));
}

class TraceCacheTest : public ::testing::Test {
 protected:
  void SetUp() override { setenv("XDG_CACHE_HOME", cache.path().c_str(), 1); }
  void TearDown() override {
    users ? setenv("XDG_CACHE_HOME", users->c_str(), 1) : unsetenv("XDG_CACHE_HOME");
  }

  report::TraceCache open() const { return report::TraceCache(trace.file.path(), 0); }
  std::vector<std::filesystem::path> kept_files() const {
    return {std::filesystem::directory_iterator(folder), {}};
  }
  static std::optional<std::string> variable() {
    const char* value = std::getenv("XDG_CACHE_HOME");
    return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
  }

  std::optional<std::string> users = variable();
  posix::ScratchFolder cache;
  std::filesystem::path folder = cache.path() / "lmprof/summaries";
  LongServer trace{2, false};
};

TEST_F(TraceCacheTest, HasTheOverviewThatAFullReadGives) {
  open().summarize({.time_ns = Range{0, 1e9}});
  EXPECT_FALSE(open().overview("text", {}));
  open().summarize();
  const Summary whole = trace.summarize();
  for (const char* format : {"text", "md"}) {
    for (const int style : {0, 1, 2, 3}) {
      const report::Options options{.colour = style % 2 == 1, .unicode = style > 1};
      EXPECT_EQ(open().overview(format, options), testing::report_of(whole, format, options));
    }
  }
  EXPECT_FALSE(open().overview("json", {}));
  EXPECT_FALSE(open().overview("text", {.by = "op"}));
}

TEST_F(TraceCacheTest, FindsARequestWithAnIndexAndWithout) {
  for (int time = 0; time < 2; ++time)
    EXPECT_DOUBLE_EQ(open().request(3).row.value_or(RequestRow()).begin_ms, 6000);
  const auto [row, count] = open().request(20);
  EXPECT_FALSE(row);
  EXPECT_EQ(count, 20U);
}

TEST_F(TraceCacheTest, ReadsTheWholeTraceWhereTheIndexHasNoAnswer) {
  LongServer on_gpu(10, true);
  const report::TraceCache kept(on_gpu.file.path(), 0);
  kept.summarize();
  const Filter late{.time_ns = Range{12e9, 13e9}};
  testing::expect_same_report(kept.summarize(late), on_gpu.summarize(late));
}

TEST_F(TraceCacheTest, HasNothingForATraceWithAnyOtherByte) {
  open().summarize();
  const std::string bytes = trace.file.bytes();
  for (const std::size_t place : {std::size_t{16}, bytes.size() / 2}) {
    std::string changed = bytes;
    changed[place] ^= 1;
    trace.file.replace(changed);
    EXPECT_FALSE(open().overview("text", {}));
  }
  trace.file.replace(bytes.substr(0, bytes.size() - 1));
  EXPECT_FALSE(open().overview("text", {}));
}

TEST_F(TraceCacheTest, KeepsNothingOfATraceThatGrewMeanwhile) {
  const report::TraceCache before = open();
  trace.phase("load", 50'000'000, 51'000'000);
  trace.writer.flush();
  before.summarize();
  EXPECT_THAT(kept_files(), ::testing::IsEmpty());
}

TEST_F(TraceCacheTest, DoesNotUseTheIndexOfATraceThatGrewMeanwhile) {
  open().summarize();
  const report::TraceCache before = open();
  trace.phase("load", 50'000'000, 51'000'000);
  trace.writer.flush();
  EXPECT_FALSE(before.summarize({.time_ns = Range{49e9, kNever}}).is_empty());
}

TEST_F(TraceCacheTest, ReadsTheTraceAgainIfItsFilesAreDamaged) {
  const Filter all{.time_ns = Range()};
  const Summary expected = trace.summarize(all);
  for (const bool cuts : {true, false}) {
    open().summarize();
    ASSERT_THAT(kept_files(), ::testing::SizeIs(2));
    for (const std::filesystem::path& file : kept_files()) {
      if (cuts) std::filesystem::resize_file(file, std::filesystem::file_size(file) - 1);
      if (!cuts) std::fstream(file).seekp(100) << "damage";
    }
    EXPECT_FALSE(open().overview("md", {}));
    testing::expect_same_report(open().summarize(all), expected);
    for (const std::filesystem::path& file : kept_files()) {
      if (file.extension() != ".index") continue;
      trace::Reader reader(trace.file.path());
      EXPECT_TRUE(Index(file).summarize(reader, all));
    }
  }
}

TEST_F(TraceCacheTest, RemovesTheOldestFilesBeyondItsSize) {
  open().summarize();
  const std::filesystem::path large = folder / "large.index";
  std::ofstream(large).put(0);
  std::filesystem::resize_file(large, 1 << 30);
  std::filesystem::last_write_time(large,
                                   std::filesystem::last_write_time(large) - std::chrono::hours(1));
  open().summarize();
  EXPECT_THAT(kept_files(), ::testing::SizeIs(2));
  EXPECT_TRUE(open().overview("md", {}));
}

}  // namespace
}  // namespace lmprof::analysis
