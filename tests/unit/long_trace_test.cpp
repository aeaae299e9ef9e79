// The short cuts that long traces take must each give what the long way does.
#include <gmock/gmock.h>

#include <numeric>
#include <random>
#include <sstream>

#include "analysis/classifier/classifier.h"
#include "analysis/overlap_index.h"
#include "analysis/phases/phase_places.h"
#include "analysis/samples/phase_index.h"
#include "analysis/sensors/series.h"
#include "posix/scratch_folder.h"
#include "report/kept_overview.h"
#include "unit/scratch_trace.h"

namespace lmprof::analysis {
namespace {

// Whole numbers, so that many of them touch.
std::vector<Interval> random_intervals(std::mt19937& random, int count, unsigned longest) {
  std::vector<Interval> intervals;
  while (count-- > 0) {
    const auto begin = static_cast<double>(random() % 1000);
    intervals.push_back({begin, begin + static_cast<double>(random() % longest)});
  }
  return intervals;
}

TEST(LongTrace, TheIndexFindsEveryIntervalThatATimeMeets) {
  std::mt19937 random(1);
  for (int round = 0; round < 50; ++round) {
    const std::vector<Interval> all = random_intervals(random, round * 2, 60);
    const std::vector<Interval> times = merged(random_intervals(random, round % 7, 20));
    std::vector<std::size_t> expected;
    for (std::size_t place = 0; place < all.size(); ++place) {
      const auto meets = [&](const Interval& time) {
        return time.begin <= all[place].end && all[place].begin <= time.end;
      };
      if (std::ranges::any_of(times, meets)) expected.push_back(place);
    }
    EXPECT_EQ(OverlapIndex(all).meeting(times), expected);
  }
}

TEST(LongTrace, PhasesAreFoundWhateverTheOrderOfTheirIds) {
  std::mt19937 random(2);
  PhasePlaces places;
  std::map<trace::PhaseId, std::size_t> expected;
  for (trace::PhaseId near = 1; near < 3000; ++near) {
    const trace::PhaseId id = near + (near % 500 < 250 ? random() % 9 : 0);
    if (expected.emplace(id, expected.size()).second) places.add(id);
  }
  for (trace::PhaseId id = 0; id < 3020; ++id)
    EXPECT_EQ(places.find(id), expected.contains(id) ? std::optional(expected[id]) : std::nullopt);
}

TEST(LongTrace, ASampleIsInTheOpenPhaseThatBeganLast) {
  std::mt19937 random(3);
  Phases phases;
  std::vector<const Phase*> all;
  for (const Interval& time : random_intervals(random, 100, 40))
    all.push_back(&phases.add({.time = time}));
  const PhaseIndex index(all);
  for (int round = 0; round < 2000; ++round) {
    const auto ns = static_cast<double>(round < 1100 ? round : random() % 1100);
    const Phase* expected = nullptr;
    for (const Phase* phase : all) {
      if (phase->time.begin <= ns && ns < phase->time.end &&
          (expected == nullptr || phase->time.begin >= expected->time.begin))
        expected = phase;
    }
    ASSERT_EQ(index.at(ns), expected) << ns;
  }
}

TEST(LongTrace, ASensorsTotalOverManyPhasesIsTheSumOverEach) {
  std::mt19937 random(4);
  Series series;
  // Some steps are flat, and some jump.
  for (int ns = 0; ns <= 1010; ns += 50 * static_cast<int>(random() % 3))
    series.add(ns, static_cast<double>(random() % 3));
  const std::vector<Interval> intervals = merged(random_intervals(random, 200, 4));
  for (std::size_t first = 0; first + 9 < intervals.size(); first += 3) {
    const auto some = within_reach(std::span(intervals).subspan(first, 9), series.extent());
    double rise = 0;
    Series::Level level;
    for (const Interval& whole : some) {
      const Interval part{whole.begin, std::min(whole.end, series.extent().end)};
      rise += series.at(part.end) - series.at(part.begin);
      level.integral += series.integral(part);
      level.bounds = {std::min(level.bounds.low, series.bounds(part).low),
                      std::max(level.bounds.high, series.bounds(part).high)};
    }
    EXPECT_NEAR(series.rise(some, series.extent()), rise, 1e-9);
    EXPECT_NEAR(series.level(some).integral, level.integral, 1e-9);
    EXPECT_EQ(series.level(some).bounds.low, level.bounds.low);
    EXPECT_EQ(series.level(some).bounds.high, level.bounds.high);
  }
}

// Twenty seconds of tokens on two threads, of which every so many is timed. One never ends.
struct TwentySeconds : testing::ScratchTrace {
  explicit TwentySeconds(int every = 2) {
    const trace::TrackId worker = writer.intern(trace::Track{.pid = 7, .tid = 8});
    const trace::GraphId graph = writer.intern(trace::Graph{{kernel("up"), kernel("down")}});
    writer.write(trace::StackFrame{1, 1, writer.intern("main")});
    for (std::int32_t token = 0; token < 1000; ++token) {
      const trace::Ticks begin = kUs * 20'000 * token;
      const trace::Ticks each = kUs * (4000 + token);
      const trace::PhaseId id = ++last_phase;
      const trace::StringId name = writer.intern(kDecode);
      const bool is_timed = token % every == 0;
      writer.write(trace::PhaseBegin{
          .phase = id,
          .track = thread,
          .time = begin,
          .name = name,
          .context = 1,
          .detail = is_timed ? trace::PhaseDetail::kKernels : trace::PhaseDetail::kKernelsLeftOut,
          .sequences = {{0, token, 1, name}},
          .untouched = !is_timed});
      for (const trace::TrackId track : {thread, worker}) {
        writer.write(trace::StackSample{track, begin + each / 2, 1, each});
        const std::uint32_t lane = track == worker ? 1 : 0;
        if (is_timed)
          writer.write(trace::GraphRun{track, graph, id, lane, true, begin, {each, each}, {9, 0}});
      }
      if (token % 70 == 0) writer.flush();
      if (token != 998)
        writer.write(
            trace::PhaseEnd{id, thread, begin + 2 * each + (is_timed ? 50 * kUs : 0), 0, 1});
    }
    writer.flush();
  }
};

std::string text_of_report(const Summary& summary, std::string_view format,
                           const report::Options& options = {}) {
  std::ostringstream text;
  report::write_report(text, format, summary, options);
  return text.str();
}

class WindowTest : public ::testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(TimedEvery, WindowTest, ::testing::Values(1, 100));

TEST_P(WindowTest, SkipsOnlyWorkThatChangesNothingInTheReport) {
  TwentySeconds trace(GetParam());
  for (const Range window : {Range{0, 1e9}, Range{8e9, 9.5e9}, Range{19e9, kNever}}) {
    trace::Reader whole(trace.file.path());
    Analyzer analyzer(whole, {.time_ns = window});
    Classifier classifier(whole);
    while (std::optional<trace::Event> event = classifier.next()) analyzer.add(std::move(*event));
    const Summary expected = analyzer.finish();
    const Summary found = trace.summarize({.time_ns = window});
    for (const char* by : {"function", "token", "thread"})
      EXPECT_EQ(text_of_report(found, "json", {by}), text_of_report(expected, "json", {by}));

    trace::Reader narrow(trace.file.path());
    narrow.narrow_to(window.from, window.to);
    const auto runs = testing::only<trace::GraphRun>(testing::read_all(narrow));
    const auto skipped =
        std::ranges::count_if(runs, [](const auto& run) { return run.durations[0] == 0; });
    EXPECT_TRUE(GetParam() == 1 ? skipped > std::ssize(runs) / 2 : skipped == 0) << skipped;
  }
}

class KeptOverviewTest : public ::testing::Test {
 protected:
  void SetUp() override { setenv("XDG_CACHE_HOME", cache.path().c_str(), 1); }
  void TearDown() override {
    users ? setenv("XDG_CACHE_HOME", users->c_str(), 1) : unsetenv("XDG_CACHE_HOME");
  }

  report::KeptOverview open() const { return report::KeptOverview(trace.file.path(), 0); }
  static std::optional<std::string> variable() {
    const char* value = std::getenv("XDG_CACHE_HOME");
    return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
  }

  std::optional<std::string> users = variable();
  posix::ScratchFolder cache;
  TwentySeconds trace;
};

TEST_F(KeptOverviewTest, IsWhatAFullReadGives) {
  EXPECT_FALSE(open().find("text", {}));
  open().keep(trace.summarize());
  for (const char* format : {"text", "md"}) {
    for (const int style : {0, 1, 2, 3}) {
      const report::Options options{.colour = style % 2 == 1, .unicode = style > 1};
      EXPECT_EQ(open().find(format, options), text_of_report(trace.summarize(), format, options));
    }
  }
  EXPECT_FALSE(open().find("json", {}));
  EXPECT_FALSE(open().find("text", {.by = "op"}));
}

TEST_F(KeptOverviewTest, IsNotThatOfATraceWithAnyOtherByte) {
  open().keep(trace.summarize());
  const std::string bytes = trace.file.bytes();
  for (const std::size_t place : {std::size_t{16}, bytes.size() / 2}) {
    std::string changed = bytes;
    changed[place] ^= 1;
    trace.file.replace(changed);
    EXPECT_FALSE(open().find("text", {}));
  }
  trace.file.replace(bytes.substr(0, bytes.size() - 1));
  EXPECT_FALSE(open().find("text", {}));
}

TEST_F(KeptOverviewTest, IsNotKeptOfATraceThatGrewMeanwhile) {
  const std::string bytes = trace.file.bytes();
  const report::KeptOverview before = open();
  trace.phase("load", 30'000'000, 31'000'000);
  before.keep(trace.summarize());
  EXPECT_FALSE(open().find("text", {}));
  trace.file.replace(bytes);
  EXPECT_FALSE(open().find("text", {}));
}

TEST_F(KeptOverviewTest, IsNotUsedOnceItIsCut) {
  open().keep(trace.summarize());
  const auto kept = *std::filesystem::directory_iterator(cache.path() / "lmprof/overviews");
  std::filesystem::resize_file(kept, kept.file_size() - 1);
  EXPECT_FALSE(open().find("md", {}));
}

}  // namespace
}  // namespace lmprof::analysis
