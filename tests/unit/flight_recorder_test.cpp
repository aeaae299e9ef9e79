// A simulated server is recorded twice, with and without --keep, in simulated time.
#include "record/flight/flight_recorder.h"

#include <gmock/gmock.h>

#include <functional>
#include <numeric>
#include <random>

#include "abi/protocol.h"
#include "analysis/totals/thinning.h"
#include "facts/facts.h"
#include "posix/scratch_folder.h"
#include "unit/index_check.h"

namespace lmprof::record::flight_test {

using analysis::Summary;

constexpr std::uint64_t kMs = 1'000'000;
constexpr std::uint64_t kSecond = 1000 * kMs;
constexpr std::uint32_t kPromptTokens = 40;  // in two batches
constexpr int kAnswerTokens = 30;
constexpr std::size_t kOps = 100;

struct Server {
  explicit Server(std::optional<FlightPlan> plan) {
    EXPECT_FALSE(file.publish());
    writer.write(trace::RecordingBegin{1234});
    if (plan) flight.emplace(*plan, writer, file);
    writer.write(trace::Property{1, writer.intern(facts::kModelFile), writer.intern("tiny.gguf")});
    writer.write(trace::ClockSnapshot{2, 0, 0, 1});
    trace::Graph all;
    for (std::size_t op = 0; op < kOps; ++op)
      all.kernels.push_back(kernel(op == 7 ? "slow" : "usual"));
    graph = writer.intern(all);
  }

  trace::KernelId kernel(const char* name, const char* device = "CPU") {
    return writer.intern(
        trace::Kernel{writer.intern(name), writer.intern(name), 0, writer.intern(device)});
  }

  void pass(std::uint64_t ns) {
    for (now += ns; round + 100 * kMs <= now;) {
      round += 100 * kMs;
      if (round % (600 * kMs) == 0) writer.flush();
      if (!flight) continue;
      // So some rewrites end at once, and others with slices behind them.
      if (round % (700 * kMs) == 0) flight->finish_rewrite();
      flight->end_round(round);
      largest_bytes = std::max(largest_bytes, std::filesystem::file_size(path));
      after_round();
    }
  }

  void batch(std::int32_t depth, std::uint32_t tokens, std::uint64_t stall_ns = 0) {
    const bool is_untouched = leaves_steps_untouched && tokens == 1 && depth % 3 != 0;
    const trace::PhaseId id = ++last_phase;
    writer.write(trace::PhaseBegin{
        .phase = id,
        .track = thread,
        .time = now,
        .name = writer.intern("evaluate"),
        .context = 1,
        .detail = is_untouched ? trace::PhaseDetail::kKernelsLeftOut : trace::PhaseDetail::kKernels,
        .sequences = {{.depth = depth,
                       .tokens = tokens,
                       .input = tokens > 1 ? trace::Input::kGiven : trace::Input::kSampled,
                       .outputs = 1}},
        .untouched = is_untouched});
    trace::GraphRun run{.track = thread, .graph = graph, .phase = id, .begin = now};
    for (std::size_t op = 0; op < kOps; ++op)
      run.durations.push_back((is_untouched ? 80'000 : 90'000) + chance() % 20'000);
    run.durations[7] += stall_ns;
    pass(std::accumulate(run.durations.begin(), run.durations.end(), std::uint64_t{0}));
    if (!is_untouched) writer.write(run);
    writer.write(trace::PhaseEnd{id, thread, now, 0, tokens, 1});
    if (!has_gpu) return;
    writer.write(trace::KernelSpan{queue, kernel("late", "GPU"), id, 0, now, 2 * kMs});
    pass(2 * kMs);
  }

  void sample(std::int32_t depth) {
    const trace::StringId name = writer.intern("sampling");
    writer.write(trace::PhaseBegin{++last_phase, thread, now, name, 1, {}, {{0, depth, 1, name}}});
    writer.write(
        trace::Span{thread, trace::SpanKind::kStep, writer.intern("top-k"), last_phase, now, 1000});
    pass(kMs / 10);
    writer.write(trace::PhaseEnd{last_phase, thread, now, 0, 1, 1});
  }

  void request(std::uint64_t prompt_stall_ns = 0, std::uint64_t token_stall_ns = 0) {
    batch(0, kPromptTokens / 2, prompt_stall_ns);
    batch(kPromptTokens / 2, kPromptTokens / 2);
    std::int32_t depth = kPromptTokens;
    sample(depth);
    for (int token = 1; token < kAnswerTokens; ++token) {
      batch(depth, 1, token == 10 ? token_stall_ns : 0);
      sample(++depth);
    }
    pass(idle_ns);
  }

  void serve(int requests) {
    while (requests-- > 0) request();
  }

  Summary summarize(const analysis::Filter& filter = {}) {
    if (flight) flight->finish_rewrite();
    writer.flush();
    if (filter.time_ns) return testing::summarize_both_ways(path, filter);
    trace::Reader reader(path);
    return analysis::summarize(reader, filter);
  }

  Summary summarize_request(std::size_t number) {
    const analysis::RequestRow row = summarize().requests.at(number);
    return summarize({.time_ns = {{row.time().begin - 1, row.time().end}}, .request = row.id});
  }

  posix::ScratchFolder folder;
  std::filesystem::path path = folder.path() / "run.lmtrace";
  OutputFile file{path, ""};
  trace::Writer writer{file.descriptor()};
  std::optional<FlightRecorder> flight;
  trace::TrackId thread = writer.intern(trace::Track{.pid = 7, .tid = 7});
  trace::TrackId queue = writer.intern(
      trace::Track{.kind = trace::TrackKind::kQueue, .clock = 2, .device = writer.intern("GPU")});
  trace::GraphId graph{};
  std::minstd_rand chance{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed)
  std::uint64_t now = 0;
  std::uint64_t round = 0;
  trace::PhaseId last_phase = 0;
  std::uintmax_t largest_bytes = 0;
  std::uint64_t idle_ns = 20 * kMs;
  bool leaves_steps_untouched = false;
  bool has_gpu = false;
  std::function<void()> after_round = [] {};
};

constexpr FlightPlan kTwoSeconds{.keep = {.ns = 2 * kSecond}};

double op_ms(const Summary& summary, const std::string& op) {
  double ms = 0;
  for (const analysis::OpTotal& row : summary.totals.ops) ms += row.op == op ? row.total_ms : 0;
  return ms;
}

TEST(FlightRecorder, ThinningChangesNoTokenRequestOrPhase) {
  for (const bool is_on_gpu : {false, true}) {
    Server whole(std::nullopt);
    Server thinned(kTwoSeconds);
    for (Server* server : {&whole, &thinned}) {
      server->has_gpu = is_on_gpu;
      server->leaves_steps_untouched = !is_on_gpu;
      server->serve(120);
    }
    const Summary expected = whole.summarize();
    const Summary found = thinned.summarize();
    ASSERT_TRUE(found.is_thinned);
    EXPECT_LT(file_size(thinned.path), file_size(whole.path));
    Summary without_ops = found;
    analysis::leave_out_ops(without_ops);
    EXPECT_EQ(without_ops.totals.phase("decode")->uses_gpu, is_on_gpu);
    EXPECT_EQ(found.requests.size(), 120U);
    ASSERT_EQ(found.tokens.size(), expected.tokens.size());
    for (std::size_t place = 0; place < found.tokens.size(); ++place)
      ASSERT_NEAR(found.tokens[place].latency_ms, expected.tokens[place].latency_ms, 1e-6) << place;
    for (const analysis::PhaseTotal& phase : expected.totals.phases) {
      EXPECT_EQ(found.totals.phase(phase.name)->tokens, phase.tokens);
      EXPECT_NEAR(found.totals.phase(phase.name)->total_ms, phase.total_ms, 1e-3) << phase.name;
    }
    EXPECT_EQ(found.recording.lost_events, 0U);
    EXPECT_FALSE(found.recording.is_damaged);
  }
}

TEST(FlightRecorder, OpsAreThoseOfTheKeptStepsAndTheRestIsUnobserved) {
  Server server(kTwoSeconds);
  server.serve(120);
  Summary summary = server.summarize();
  const analysis::PhaseTotal decode = *summary.totals.phase("decode");
  EXPECT_NEAR(decode.split.kernels_ms + decode.split.unobserved_ms, decode.total_ms, 1e-3);
  EXPECT_GT(decode.split.unobserved_ms, decode.total_ms / 2);
  const analysis::OpTotal usual = summary.totals.ops.at(0);
  EXPECT_NEAR(usual.percent.value_or(0), 99, 0.1);
  EXPECT_NEAR(usual.ms_per_token.value_or(0), 9.9, 0.05);
  EXPECT_THAT(summary.totals.phase("sampling")->steps, ::testing::IsEmpty());

  const auto kept = summary.recording.kept_detail.value_or(std::vector<analysis::Interval>());
  ASSERT_EQ(kept.size(), 1U);
  EXPECT_LE(kept[0].begin, static_cast<double>(server.round - 2 * kSecond));
  const Summary recent = server.summarize({.time_ns = {{kept[0].begin}}});
  EXPECT_FALSE(recent.is_thinned);
  EXPECT_EQ(recent.totals.phase("decode")->split.unobserved_ms, 0);
  EXPECT_NEAR(op_ms(recent, "usual"), op_ms(summary, "usual"), 20);
  EXPECT_EQ(recent.totals.phase("sampling")->steps.size(), 1U);

  analysis::leave_out_ops(summary);
  EXPECT_THAT(summary.totals.kernels, ::testing::IsEmpty());
  EXPECT_EQ(summary.totals.phase("decode")->split.unobserved_ms, decode.total_ms);
}

TEST(FlightRecorder, SavesWhatIsSlowerThanItsOwnLimitAndNothingElse) {
  struct Case {
    SlowLimits limits;
    bool saves_slow_prompt;
    bool saves_slow_token;
  };
  for (const auto& [limits, saves_slow_prompt, saves_slow_token] :
       {Case{{}, false, false}, Case{{.token_ns = 400 * kMs}, false, true},
        Case{{.token_ns = 600 * kMs}, false, false},
        Case{{.first_token_ns = 400 * kMs}, true, false},
        Case{{.request_ns = 700 * kMs}, true, true}}) {
    Server server(FlightPlan{kTwoSeconds.keep, limits});
    server.serve(3);
    server.request(500 * kMs, 0);
    server.serve(25);
    server.pass(5 * kSecond);  // which is no slow token
    server.serve(25);
    server.request(0, 500 * kMs);
    server.serve(80);
    EXPECT_EQ(op_ms(server.summarize_request(3), "slow") > 500, saves_slow_prompt);
    EXPECT_EQ(op_ms(server.summarize_request(54), "slow") > 500, saves_slow_token);
    EXPECT_EQ(server.summarize_request(54).is_thinned, !saves_slow_token);
    EXPECT_TRUE(server.summarize_request(29).is_thinned);
  }
}

TEST(FlightRecorder, SavesAStallThatOutlastsWhatIsKept) {
  Server server(FlightPlan{kTwoSeconds.keep, {.token_ns = kSecond}});
  server.serve(30);
  server.request(0, 30 * kSecond);
  server.serve(80);
  const Summary stalled = server.summarize_request(30);
  EXPECT_FALSE(stalled.is_thinned);
  EXPECT_GT(op_ms(stalled, "slow"), 30'000);
}

TEST(FlightRecorder, AsksOnceForOpsAfterASlowToken) {
  Server server(FlightPlan{kTwoSeconds.keep, {.token_ns = 400 * kMs}});
  int wishes = 0;
  server.after_round = [&] { wishes += server.flight->take_wish_for_ops() ? 1 : 0; };
  server.serve(10);
  EXPECT_EQ(wishes, 0);
  server.request(0, kSecond);
  server.serve(10);
  EXPECT_EQ(wishes, 1);
}

TEST(FlightRecorder, SavesTheRecentDetailOnRequest) {
  Server server(kTwoSeconds);
  server.serve(60);
  server.flight.value().save_recent_detail(server.now);
  server.serve(120);
  EXPECT_TRUE(server.summarize_request(0).is_thinned);
  EXPECT_FALSE(server.summarize_request(55).is_thinned);
  EXPECT_TRUE(server.summarize_request(80).is_thinned);
}

TEST(FlightRecorder, StaysWithinASizeByDroppingTheOldestAndKeepsTheModelsName) {
  constexpr std::uint64_t kBytes = 300'000;
  // Every request is too slow, so what is saved must give way too.
  Server server(FlightPlan{{.file_bytes = kBytes}, {.request_ns = 1}});
  server.after_round = [&] { server.flight.value().finish_rewrite(); };
  for (int lap = 0; lap < 12; ++lap) {
    server.serve(lap == 0 ? 200 : 7);
    const Summary summary = server.summarize();
    const auto begin_ns = analysis::number_of(summary.recording.properties, facts::kHistoryBegin);
    ASSERT_GT(begin_ns, 0);
    EXPECT_EQ(analysis::text_of(summary.segments.at(0).properties, facts::kModelFile), "tiny.gguf");
    EXPECT_LT(summary.wall_time.value().outside_ms, summary.wall_time.value().total_ms / 10);
    ASSERT_GT(summary.requests.size(), 10U);
    for (const analysis::RequestRow& request : summary.requests) {
      EXPECT_EQ(request.prompt_tokens, kPromptTokens);
      EXPECT_EQ(request.generated_tokens, std::uint64_t{kAnswerTokens});
    }
    for (const analysis::KernelTotal& kernel : summary.totals.kernels) EXPECT_TRUE(kernel.phase);
  }
  EXPECT_LE(server.largest_bytes, kBytes);
  EXPECT_GT(server.largest_bytes, kBytes * 3 / 4);
}

TEST(FlightRecorder, AReaderThatFollowsTheFileGetsEveryEventOnce) {
  Server server(kTwoSeconds);
  trace::Reader follower(server.path);
  follower.follow_replacements();
  std::vector<trace::PhaseId> phases;
  server.after_round = [&] {
    for (const auto& run : testing::only<trace::GraphRun>(testing::read_all(follower)))
      phases.push_back(run.phase);
  };
  server.serve(120);
  ASSERT_TRUE(server.summarize().is_thinned);
  server.after_round();
  EXPECT_EQ(phases.size(), 120U * (kAnswerTokens + 1));
  EXPECT_EQ(std::ranges::adjacent_find(phases, std::greater_equal()), phases.end());
  EXPECT_EQ(follower.damage().damaged_bytes, 0U);
}

TEST(FlightRecorder, ASlowReaderStaysWithTheFileThatItOpened) {
  Server server(kTwoSeconds);
  trace::Reader slow(server.path);
  server.serve(240);
  ASSERT_TRUE(server.summarize().is_thinned);
  const Summary summary = analysis::summarize(slow);
  EXPECT_FALSE(summary.is_thinned || summary.recording.is_damaged);
  EXPECT_GT(summary.requests.size(), 10U);
}

TEST(FlightRecorder, ASliceWithoutItsOutlineIsNotThinned) {
  std::deque<TraceSlice> slices;
  for (std::uint64_t place = 0; place < 5; ++place)
    slices.push_back({place * kSecond, (place + 1) * kSecond, {0, 1'000'000}, {{0, 1000}}});
  slices[1].outline.clear();
  using enum Fate;
  EXPECT_THAT(Retention(kTwoSeconds.keep).decide(slices, 5'000'000),
              ::testing::ElementsAre(kIsThinned, kStays, kIsThinned, kStays, kStays));
}

TEST(FlightRecorder, StartsNoCopyThatWouldFillTheDisk) {
  const Server server(kTwoSeconds);
  EXPECT_THROW(server.file.create_replacement(space(server.path).capacity), std::system_error);
}

TEST(FlightRecorder, LeavesAnotherFileThatHasTakenTheTracesName) {
  Server server(kTwoSeconds);
  std::filesystem::remove(server.path);
  std::ofstream(server.path) << "precious";
  server.serve(120);
  server.flight.value().finish_rewrite();
  EXPECT_EQ(file_size(server.path), 8U);
  server.path = server.file.temporary_path();
  EXPECT_EQ(server.summarize().requests.size(), 120U);
}

TEST(FlightRecorder, LosesNothingIfTheNextFileCanNotBeMade) {
  Server server(kTwoSeconds);
  std::filesystem::create_directory(server.folder.path() / abi::replacement_name(getpid()).data());
  server.serve(60);
  const Summary summary = server.summarize();
  EXPECT_FALSE(summary.is_thinned);
  EXPECT_EQ(summary.requests.size(), 60U);
  EXPECT_THAT(summary.recording.notes,
              ::testing::ElementsAre(::testing::HasSubstr("could not drop")));
}

}  // namespace lmprof::record::flight_test
