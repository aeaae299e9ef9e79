// Stack samples are joined to their phases, tokens and ops, and the host's work gets the right
// names.
#include <gmock/gmock.h>

#include <map>
#include <sstream>

#include "analysis/flames.h"
#include "export/export.h"
#include "report/sentences/functions.h"
#include "symbols/function_name.h"
#include "unit/scratch_trace.h"

namespace lmprof::analysis {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

class Samples : public ::testing::Test, protected lmprof::testing::ScratchTrace {
 protected:
  // A sample of 1 ms for each millisecond of the interval. `stack` is such as "main;work".
  void sample(const std::string& stack, trace::Ticks from_ms, trace::Ticks to_ms,
              std::int64_t tid = 7) {
    std::uint32_t frame = 0;
    std::istringstream names(stack);
    for (std::string name; std::getline(names, name, ';');) {
      const auto [entry, is_new] = frames_.try_emplace({frame, name}, frames_.size() + 1);
      if (is_new)
        writer.write(trace::StackFrame{entry->second, entry->second - frame, writer.intern(name),
                                       writer.intern("app")});
      frame = entry->second;
    }
    const trace::TrackId track = writer.intern(trace::Track{.pid = 7, .tid = tid});
    for (trace::Ticks ms = from_ms; ms < to_ms; ++ms)
      writer.write(trace::StackSample{track, (ms * 1000 + 500) * kUs, frame, 1000 * kUs});
  }

  trace::PhaseId step(const std::string& name, trace::Ticks from_ms, trace::Ticks to_ms) {
    return phase(name, from_ms * 1000, to_ms * 1000, {{name, depth_++}});
  }

  std::map<std::string, double> self_ms(const Filter& filter = {}) {
    std::map<std::string, double> found;
    for (const FunctionTotal& total : summarize(filter).profile.totals) {
      if (total.samples > 0) found[total.function] = total.self_ms;
    }
    return found;
  }

 private:
  std::map<std::pair<std::uint32_t, std::string>, std::uint32_t> frames_;
  std::int32_t depth_ = 0;
};

TEST_F(Samples, TheMeasuredTimeBetweenPhasesCorrectsWhatChanceDidToTheSamples) {
  sample("main;decode", 0, 100);
  sample("main;retrieve", 100, 190);  // of 100 ms
  sample("main;decode", 200, 300);
  step("decode", 0, 100);
  step("decode", 200, 300);
  const Profile profile = summarize().profile;
  EXPECT_NEAR(profile.host_work.at(0).functions.at(0).ms, 100, 1e-3);
  EXPECT_NEAR(profile.own_work_ms, 100, 1e-3);
}

TEST_F(Samples, RecursionCountsOnceTowardsATotal) {
  sample("main;walk;walk;leaf", 0, 3);
  sample("main;walk", 3, 4);
  const std::vector<FunctionTotal> totals = summarize().profile.totals;
  ASSERT_EQ(totals.size(), 3);
  EXPECT_EQ(std::tie(totals[0].function, totals[0].percent), std::tuple("leaf", 75));
  EXPECT_EQ(std::tie(totals[1].function, totals[1].self_ms, totals[1].total_ms),
            std::tuple("walk", 1, 4));
}

TEST_F(Samples, AWorkerHasThePhasesOfItsProcessAndAServersOtherThreadHasNone) {
  sample("main;dot", 0, 20);
  sample("pool;dot", 0, 20, 8);
  sample("pool;spin", 20, 60, 8);
  sample("http;parse", 18, 40, 9);
  step("decode", 0, 20);
  EXPECT_THAT(self_ms({.phase = "decode"}), ElementsAre(Pair("dot", 40)));
  EXPECT_THAT(self_ms(), ElementsAre(Pair("dot", 40), Pair("parse", 22), Pair("spin", 40)));
}

TEST_F(Samples, WorkersThatStartAnewForEachTokenNameNoFunction) {
  sample("main;layers", 0, 40);
  for (int token = 0; token < 10; ++token)
    sample("pool;head", 4 * token + 3, 4 * token + 4, 100 + token);
  step("decode", 0, 40);
  EXPECT_THAT(self_ms(), ElementsAre(Pair("(short-lived threads)", 10), Pair("layers", 40)));
}

TEST_F(Samples, APhaseInsideAnotherKeepsItsOwn) {
  sample("main;outer", 0, 2);
  sample("main;inner", 2, 5);
  sample("main;outer", 5, 9);
  writer.write(trace::PhaseBegin{
      .phase = 99, .track = thread, .name = writer.intern("turn"), .encloses = true});
  step("decode", 2, 5);
  writer.write(trace::PhaseEnd{99, thread, 9000 * kUs});
  EXPECT_THAT(self_ms({.phase = "decode"}), ElementsAre(Pair("inner", 3)));
  EXPECT_THAT(self_ms({.phase = "turn"}), ElementsAre(Pair("outer", 6)));
}

TEST_F(Samples, TheTimeBetweenAnAnswersPhasesIsTheNextTokens) {
  sample("main;start", 0, 10);
  sample("main;print", 12, 20);
  sample("main;dot", 20, 22);
  sample("main;finish", 22, 30);
  step("decode", 10, 12);
  step("decode", 20, 22);
  EXPECT_THAT(self_ms({.tokens = Range{1, 2}}), ElementsAre(Pair("dot", 2), Pair("print", 8)));
  EXPECT_THAT(self_ms({.tokens = Range{0, 1}}), IsEmpty());
}

TEST_F(Samples, AnOpsRoutineIsNotItsBarrier) {
  sample("main;dot", 0, 4);
  sample("main;norm", 4, 6);
  sample("main;barrier", 6, 15);
  const trace::KernelId norm = writer.intern(trace::Kernel{.name = writer.intern("NORM")});
  const trace::GraphId graph = writer.intern(trace::Graph{{kernel("up"), norm, kernel("down")}});
  const std::vector<trace::Ticks> durations = {4000 * kUs, 2000 * kUs, 10'000 * kUs};
  writer.write(trace::GraphRun{
      thread, graph, step("decode", 0, 16), 0, true, 0, durations, {0, 0, 9000 * kUs}});
  const Totals totals = summarize().totals;
  EXPECT_EQ(totals.ops.at(0).routine, "dot");
  EXPECT_EQ(totals.ops.at(1).routine, std::nullopt) << "two samples are too few";
  EXPECT_EQ(report::routines_line(totals), "In decode, MUL_MAT ran as dot.");
}

TEST_F(Samples, HostWorkIsNamedByTheStepOfTheProgramsLoop) {
  sample("(unknown callers);main;evaluate;dot", 0, 40);
  sample("start;main;retrieve;parse;malloc", 40, 50);
  sample("start;main;retrieve;parse", 50, 60);
  sample("start;main;retrieve;rank", 60, 70);
  sample("start;main;choose;grammar", 70, 90);
  sample("start;main;log", 90, 93);
  sample("pool;dot", 0, 40, 8);
  sample("pool;spin", 40, 100, 8);
  step("decode", 0, 40);
  step("sampling", 70, 90);
  writer.write(trace::RecordingEnd{100'000 * kUs});
  EXPECT_THAT(
      report::host_work_lines(summarize()),
      ElementsAre("Outside phases, of the wall time: retrieve 30%, mostly in parse.",
                  "Host work in sampling, of the wall time: choose 20%, mostly in grammar."));
}

TEST_F(Samples, UnderAFilterOnTimeHostWorkIsAShareOfThatTime) {
  sample("main;evaluate", 0, 40);
  sample("main;retrieve", 40, 70);
  step("decode", 0, 40);
  writer.write(trace::RecordingEnd{60'000'000 * kUs});
  EXPECT_THAT(report::host_work_lines(summarize({.time_ns = Range{0, 100e6}})),
              ElementsAre("Outside phases, of the time range: retrieve 30%."));
}

TEST_F(Samples, ThatTimeHoldsAllOfAPhaseThatBeginsInIt) {
  sample("main;read", 0, 1000);
  phase("load", 0, 1'000'000);
  EXPECT_THAT(report::host_work_lines(summarize({.time_ns = Range{0, 100e6}})),
              ElementsAre(::testing::HasSubstr(" 100%")));
}

TEST_F(Samples, AnEvaluationsHostWorkIsWhatLiesBetweenItsOps) {
  sample("main;build_graph", 0, 10);
  sample("main;dot", 10, 40);
  span(step("decode", 0, 40), "ffn", 10'000, 40'000);
  EXPECT_THAT(report::host_work_lines(summarize()),
              ElementsAre("Host work in decode, of the wall time: build_graph 25%."));
}

TEST_F(Samples, HostWorkIsNotScaledUpToThinnedPhases) {
  sample("main;build_graph", 0, 10);
  sample("main;dot", 10, 40);
  span(step("decode", 0, 40), "ffn", 10'000, 40'000);
  writer.write(trace::PhaseBegin{.phase = 99,
                                 .track = thread,
                                 .time = 40'000 * kUs,
                                 .name = writer.intern("decode"),
                                 .detail = trace::PhaseDetail::kKernelsLeftOut,
                                 .thinned = true});
  writer.write(trace::PhaseEnd{99, thread, 200'000 * kUs, 0, 1, 1});
  EXPECT_NEAR(summarize().profile.host_work.at(0).functions.at(0).ms, 10, 0.1);
}

TEST_F(Samples, ASampleWhoseFrameWasLostStillCounts) {
  writer.write(trace::StackSample{thread, 0, 5, 1000 * kUs});
  writer.write(trace::StackFrame{6, 0, writer.intern("its own caller")});
  writer.write(trace::StackSample{thread, 0, 6, 1000 * kUs});
  EXPECT_THAT(self_ms(), ElementsAre(Pair("(lost from the trace)", 2)));
}

TEST_F(Samples, NamesCannotBreakAFoldedLine) {
  writer.write(trace::StackFrame{1, 1, writer.intern("a;b\nc 5")});
  writer.write(trace::StackSample{thread, 0, 1, kUs});
  std::ostringstream out;
  exporters::write_folded(out, summarize());
  EXPECT_EQ(out.str(), "no phase;a:b?c 5 1\n");
}

TEST(Flames, ALargeProfileIsCutDownAndKeepsEverySample) {
  constexpr std::uint32_t kCount = 40'000;
  Profile profile;
  profile.nodes.push_back({});
  for (std::uint32_t token = 0; token < kCount; ++token) {
    profile.nodes.push_back({1});
    profile.samples.push_back(
        {.ms = 1, .node = token + 2, .token = static_cast<std::int32_t>(token)});
  }
  const Flames flames = flames_of(profile);
  EXPECT_TRUE(flames.lacks_rare_calls);
  EXPECT_EQ(flames.nodes.size(), 2);
  EXPECT_EQ(flames.tokens_a_run, 10);
  EXPECT_EQ(flames.cells.size(), kCount / 10);
  EXPECT_TRUE(
      std::ranges::all_of(flames.cells, [](const Flames::Cell& cell) { return cell.ms == 10; }));
}

TEST(FunctionName, HasNoSignature) {
  const std::map<std::string, std::string> names = {
      {"ggml_graph_compute._omp_fn.0", "ggml_graph_compute._omp_fn.0"},
      {"memcpy@@GLIBC_2.14", "memcpy"},
      {"_Znot mangled", "_Znot mangled"},
      {"_ZNK5llama5graph5buildEi.cold", "llama::graph::build"},
      {"_ZN12_GLOBAL__N_14blasIfE4gemmILi4EEEvl", "(anonymous namespace)::blas<float>::gemm<4>"},
      {"_ZZ4mainENKUliE_clEi", "main::{lambda#1}::operator()"},
      {"_ZlsRSoRK1A", "operator<<"},
      {"_ZltIiEbRK1AS2_", "operator< <int>"},
      {"_Znwm", "operator new"},
      {"_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector<int, std::allocator<int>>::push_back"}};
  for (const auto& [symbol, name] : names) EXPECT_EQ(symbols::function_name(symbol), name);
  EXPECT_EQ(symbols::function_name("_Z1fI1AI200" + std::string(200, 'x') + "EEvv"), "f<A<...>>");
}

}  // namespace
}  // namespace lmprof::analysis
