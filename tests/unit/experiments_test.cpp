#include <gmock/gmock.h>

#include <deque>
#include <numeric>

#include "engines/all.h"
#include "experiment/bench/addresses.h"
#include "experiment/bench/sustain.h"
#include "experiment/diff/parts.h"
#include "experiment/harness/command.h"
#include "experiment/predict/cost_model.h"
#include "experiment/predict/prediction.h"
#include "experiment/tune/breakdown.h"
#include "experiment/tune/search.h"
#include "experiment/tune/starting_plan.h"

namespace lmprof {
namespace {

using ::testing::ElementsAre;

TEST(CommandLine, IsSplitAsAShellDoes) {
  const harness::Command command =
      harness::parse_command(R"(env A='b c' run -p "it's \"so\"" a\ b '' X=1)");
  EXPECT_THAT(command.words, ElementsAre("run", "-p", "it's \"so\"", "a b", "", "X=1"));
  EXPECT_EQ(command.environment.at("A"), "b c");
  EXPECT_EQ(harness::parse_command(command.typed()).words, command.words);
  EXPECT_THAT(harness::parse_command("run ~/model").words, ElementsAre("sh", "-c", "run ~/model"));
  EXPECT_THAT(harness::parse_command("run # note").words, ElementsAre("sh", "-c", "run # note"));
  EXPECT_THAT(harness::parse_command("run a#b '#'").words, ElementsAre("run", "a#b", "#"));
}

TEST(SingleLlamaProgram, GetsTheAdviceOfItsSubcommand) {
  using ::testing::EndsWith;
  const auto advice_for = [](const engines::Words& command) {
    return engines::named("llama.cpp")
        .advise({engines::Change::kSwitchAttention},
                {command, [](const std::string&) { return ""; }});
  };
  EXPECT_THAT(advice_for({"llama", "bench"}), EndsWith("-fa 1."));
  EXPECT_THAT(advice_for({"taskset", "1", "llama-bench"}), EndsWith("-fa 1."));
  EXPECT_THAT(advice_for({"llama", "batched-bench"}), EndsWith("-fa on."));
}

TEST(LlamaFromPython, IsNotAdvisedFlagsThatItLacks) {
  using ::testing::HasSubstr;
  const auto advice_for = [](const engines::Words& command, engines::Change change) {
    const auto fact = [](const std::string& key) {
      return key == "engine.package" ? "llama-cpp-python 0.3.38" : "";
    };
    return engines::named("llama.cpp")
        .advise({.change = change, .threads = 2, .slots = 3}, {command, fact});
  };
  using enum engines::Change;
  EXPECT_THAT(advice_for({"python", "chat.py"}, kFewerThreads), HasSubstr("n_threads=2"));
  EXPECT_THAT(advice_for({"python", "-m", "llama_cpp.server"}, kMoreSlots),
              HasSubstr("Use llama-server, with -np 3"));
  EXPECT_EQ(advice_for({"llama-server"}, kFewerThreads), "Try -t 2.");
}

TEST(SingleLlamaProgram, GetsAPlanInItsFlags) {
  using ::testing::HasSubstr;
  const auto plan_for = [](const std::vector<std::string>& command) {
    return tune::starting_plan({.recording = {.command = command}});
  };
  EXPECT_THAT(plan_for({"llama", "bench"}), HasSubstr(R"(["llama", "bench", "-t", "{threads}")"));
  EXPECT_THAT(plan_for({"llama", "bench"}), HasSubstr(R"(flash = ["1", "0"])"));
  EXPECT_THAT(plan_for({"env", "llama", "complete", "-p", "***"}), HasSubstr("sky is blue"));
  EXPECT_THAT(plan_for({"python", "run.py", "llama-2-7b.gguf"}), HasSubstr("OMP_NUM_THREADS"));
}

TEST(StartingPlan, SetsNoVariableThatTheEngineIgnores) {
  using ::testing::HasSubstr;
  const auto plan_for = [](const std::string& engine) {
    return tune::starting_plan(
        {.recording = {.command = {"python", "run.py"}, .properties = {{"engine.name", engine}}}});
  };
  EXPECT_THAT(plan_for("PyTorch"), HasSubstr(R"(OMP_NUM_THREADS = "{threads}")"));
  for (const char* engine : {"MNN", "ONNX Runtime", "llama.cpp"}) {
    EXPECT_THAT(plan_for(engine), ::testing::Not(HasSubstr("OMP_NUM_THREADS")));
    EXPECT_THAT(plan_for(engine), HasSubstr("<fill in: the argument for the threads>"));
  }
}

TEST(ServerAddress, FollowsTheProgramUnlessAPortIsGiven) {
  const auto ports_of = [](const std::vector<std::string>& command) {
    std::vector<int> ports;
    for (const harness::Testbed::Address& address : bench::addresses_of({.command = command}))
      ports.push_back(address.port);
    return ports;
  };
  EXPECT_THAT(ports_of({"bin/llama", "serve"}), ElementsAre(9931));
  EXPECT_THAT(ports_of({"env", "A=1", "llama", "server"}), ElementsAre(9931));
  EXPECT_THAT(ports_of({"llama-server"}), ElementsAre(8080, 9931));
  EXPECT_THAT(ports_of({"ollama", "serve"}), ElementsAre(11434));
  EXPECT_THAT(ports_of({"llama", "serve", "--port", "81"}), ElementsAre(81));
}

// A token each 0.1 s for two minutes.
bench::Sustain sustain_with(auto ms_at, auto depth_at) {
  std::vector<bench::Pace> paces;
  for (int token = 0; token < 1200; ++token) {
    const double depth = depth_at(token);
    paces.push_back({token / 10.0, ms_at(token / 10.0) * (1 + depth / 2000), depth});
  }
  return bench::sustain_of(paces);
}

TEST(Sustain, SaysWhenAndHowFarSpeedSank) {
  const bench::Sustain sustain = sustain_with([](double time) { return time < 50 ? 80.0 : 100.0; },
                                              [](int token) { return token % 100; });
  EXPECT_NEAR(sustain.change_percent, -20, 0.5);
  ASSERT_TRUE(sustain.first_slow_window);
  EXPECT_NEAR(sustain.windows[*sustain.first_slow_window].begin_s, 50, 1);
}

TEST(Sustain, NeitherAGrowingChatNorADipIsSinking) {
  const bench::Sustain growing =
      sustain_with([](double) { return 80.0; }, [](int token) { return token; });
  EXPECT_NEAR(growing.change_percent, 0, 2);
  EXPECT_FALSE(growing.first_slow_window);
  EXPECT_FALSE(sustain_with([](double time) { return time > 50 && time < 70 ? 160.0 : 80.0; },
                            [](int) { return 0; })
                   .first_slow_window);
}

TEST(PartsOfTwoEngines, TimeThatTheOtherCountsElsewhereWinsNothing) {
  const auto winners = [](const harness::PartTimes& base, const harness::PartTimes& now) {
    diff::Samples samples(12);
    for (std::size_t run = 0; run < samples.size(); ++run) {
      samples[run].is_new = run % 2 == 1;
      for (const auto& [row, ms] : samples[run].is_new ? now : base)
        samples[run].parts["decode"][row] = ms + 0.001 * static_cast<double>(run % 3);
    }
    std::map<std::string, diff::Winner> by_row;
    for (const diff::PartChange& change : diff::part_changes(samples, "decode", 2)) {
      if (change.winner != diff::Winner::kNeither) by_row[change.part] = change.winner;
    }
    return by_row;
  };
  using ::testing::IsEmpty;
  using ::testing::Pair;
  EXPECT_THAT(winners({{"mlp", 5}, {"norm", 1}}, {{"mlp", 4}, {"norm", 2}}),
              ElementsAre(Pair("mlp", diff::Winner::kNew), Pair("norm", diff::Winner::kBase)));
  EXPECT_THAT(winners({{"mlp", 5}}, {{"mlp", 4}, {"norm", 2}}), IsEmpty());
  EXPECT_THAT(winners({{"mlp", 5}, {"other", 0.1}}, {{"mlp", 4}, {"other", 2}}), IsEmpty());
  EXPECT_THAT(winners({{"mlp", 5}, {"between phases", 2}},
                      {{"mlp", 4}, {"sampling", 2}, {"between phases", 0.1}}),
              ElementsAre(Pair("mlp", diff::Winner::kNew)));
  EXPECT_THAT(winners({{"outside ops", 2}}, {{"outside ops", 0.1}, {"sampling", 2}}), IsEmpty());
}

TEST(PartsOfTwoEngines, ATokenWaitsForItsWholeBatch) {
  analysis::Summary summary;  // ten steps of 20 ms, each for four sequences
  summary.totals.phases = {{.name = "decode", .tokens = 40, .total_ms = 200}};
  summary.totals.phases[0].split.kernels_ms = 150;
  summary.totals.parts = {{.part = engines::Part::kMlp, .phase = "decode", .total_ms = 150}};
  summary.tokens.assign(40, {.latency_ms = 25, .evaluation_ms = 20});
  summary.totals.generated_per_second = 40;
  using ::testing::DoubleEq;
  using ::testing::Pair;
  EXPECT_THAT(harness::part_times_of(summary, "decode"),
              ElementsAre(Pair("between phases", DoubleEq(5)), Pair("mlp", DoubleEq(15)),
                          Pair("outside ops", DoubleEq(5))));
}

TEST(PartsOfTwoEngines, ADisturbanceMayLieInOnePart) {
  const auto winner_of_norm = [](const harness::Disturbance& disturbance) {
    diff::Samples samples(12);
    for (std::size_t run = 0; run < samples.size(); ++run) {
      diff::Sample& sample = samples[run];
      sample.is_new = run % 2 == 1;
      const double norm = (sample.is_new ? 3 : 1) + 0.001 * static_cast<double>(run % 3);
      sample.parts["decode"] = {{"mlp", 40}, {"norm", norm}};
      sample.figures["decode"] = 40 + norm;
      if (sample.is_new) sample.disturbance = disturbance;
    }
    return diff::part_changes(samples, "decode", 2).back().winner;
  };
  EXPECT_EQ(winner_of_norm({}), diff::Winner::kBase);
  analysis::Summary paused;  // for a tenth of decode
  paused.totals.phases = {{.name = "decode", .total_ms = 1000},
                          {.name = "decode-paused", .total_ms = 100}};
  EXPECT_EQ(winner_of_norm(harness::Disturbance(paused)), diff::Winner::kNeither);
}

TEST(PartsOfTwoEngines, TuneNamesNoBestWhereTheyCountDifferently) {
  const tune::Breakdowns breakdowns = {
      {0, {.parts = {{"mlp", 5}, {"attention", 9}, {"other", 0.1}}, .engine = "fuses norms"}},
      {1, {.parts = {{"mlp", 4}, {"attention", 1}, {"norm", 2}, {"other", 1}}, .engine = "B"}}};
  std::map<std::string, std::size_t> best;
  for (const tune::Contest& contest : tune::contests_of(breakdowns, 1)) {
    if (contest.has_best) best[contest.part] = contest.best;
  }
  EXPECT_THAT(best, ElementsAre(::testing::Pair("attention", 1)));
}

TEST(Search, ASlowerTestbedDoesNotHideTheBestVariant) {
  const tune::Costs costs =
      tune::costs_by_variant({{0, 0, 10}, {1, 1, 12}, {2, 0, 11}, {0, 1, 15}});
  EXPECT_NEAR(costs.at(1)[0], 8, 1e-9);
  EXPECT_THAT(tune::ranked({0, 1, 2}, costs), ElementsAre(1, 0, 2));
}

TEST(Search, OneDisturbedRunDoesNotDropTheBestVariant) {
  std::vector<tune::Setting> settings;
  tune::Costs costs;
  for (std::size_t variant = 0; variant < 16; ++variant) {
    settings.push_back({{variant / 4, variant % 4}});
    costs[variant] = {static_cast<double>(10 + settings.back().choices[0] * 3 + variant % 4 * 2)};
  }
  costs[0] = {16};
  std::vector<std::size_t> running(16);
  std::iota(running.begin(), running.end(), 0);
  running = tune::survivors(running, 1, costs, settings);
  EXPECT_THAT(running, ElementsAre(1, 4, 2, 5, 0));
  for (const std::size_t variant : running)
    costs[variant].push_back(variant == 0 ? 10 : costs[variant][0]);
  EXPECT_THAT(tune::survivors(running, 2, costs, settings), ::testing::Contains(0));
}

TEST(CostModel, ExtrapolatesOverMicroBatchesPaddingAndACliff) {
  using analysis::Growth;
  const predict::Batching batching{.micro_batch = 128, .cache_padding = 32, .cliffs = {32}};
  const auto truth = [](std::int64_t prompt) {
    predict::OpCosts ms;
    for (std::int64_t done = 0; done < prompt; done += 128) {
      const auto tokens = static_cast<double>(std::min<std::int64_t>(128, prompt - done));
      const double end = static_cast<double>(done) + tokens;
      ms[{"MUL_MAT", tokens < 32 ? "CPU" : "BLAS", Growth::kTokens}] +=
          tokens < 32 ? 6 * tokens : 20 + tokens;
      ms[{"SOFT_MAX", "CPU", Growth::kPaddedAttention}] +=
          0.001 * tokens * 32 * std::ceil(end / 32);
      ms[{"MUL_MAT", "CPU", Growth::kNone}] += 5;
    }
    return ms;
  };
  predict::BatchPool measured;
  for (const std::int64_t prompt : {10, 40, 100, 140, 200})
    measured.add(predict::Measured{{true, prompt}, truth(prompt)});
  const predict::CostModel model(measured, batching);
  for (const std::int64_t prompt : {31, 32, 128 * 6 + 31, 800})
    EXPECT_NEAR(predict::total_of(model.cost_of({true, prompt}).value()),
                predict::total_of(truth(prompt)), 1e-6)
        << prompt;
  EXPECT_FALSE(model.cost_of({false, 1, 50}));
}

TEST(CostModel, PoolsBatchesOfOneShapeWithTheirMeanAndScatter) {
  const analysis::OpGroup op{"MUL_MAT", "CPU", analysis::Growth::kNone};
  const predict::Batch token{false, 1, 9};
  predict::BatchPool pool;
  predict::BatchPool more;
  for (const double ms : {1, 3}) pool.add(predict::Measured{token, {{op, ms}}});
  more.add(predict::Measured{token, {{op, 8}}});
  more.add(predict::Measured{token});
  pool.add(more);
  EXPECT_NEAR(pool.shapes.at(token).groups.at(op).scatter, 9 + 1 + 16, 1e-9);
  // The batch that lacks the op counts as taking no time for it.
  EXPECT_NEAR(predict::total_of(predict::CostModel(pool, {}).cost_of(token).value()), 3, 1e-9);
}

// What is predicted for `wanted`, when flash attention took the given times.
double attention_ms(const std::vector<std::pair<predict::Batch, double>>& times,
                    const predict::Batch& wanted) {
  const analysis::OpGroup attention{"FLASH_ATTN_EXT", "CPU", analysis::Growth::kMaskedAttention};
  predict::BatchPool batches;
  for (const auto& [batch, ms] : times) batches.add(predict::Measured{batch, {{attention, ms}}});
  return predict::total_of(predict::CostModel(batches, {.threads = 2}).cost_of(wanted).value());
}

TEST(CostModel, SeesWhetherThreadsSplitALongCache) {
  const predict::Batch at_20{false, 1, 19}, at_120{false, 1, 119}, at_260{false, 1, 259};
  const predict::Batch at_1030{false, 1, 1029};
  EXPECT_NEAR(attention_ms({{at_20, 10}, {at_120, 60}, {at_260, 256}}, at_1030), 640, 1e-6);
  EXPECT_NEAR(attention_ms({{at_20, 10}, {at_120, 60}, {at_260, 130}}, at_1030), 515, 1e-6);
}

TEST(CostModel, KeepsTiledAttentionApartWhereBothPathsWereRun) {
  const std::pair<predict::Batch, double> rows{{true, 48}, 10.0 * 48 * 49 / 2};
  const std::pair<predict::Batch, double> tiled{{true, 128}, 128 * (64.5 + 32)};
  const std::pair<predict::Batch, double> longer{{true, 256}, 256 * (128.5 + 32)};
  EXPECT_NEAR(attention_ms({rows, tiled, longer}, {true, 1024}), 1024 * (512.5 + 32), 1e-3);
  EXPECT_NEAR(attention_ms({rows, tiled, longer}, {true, 32}), 10 * 32 * 33 / 2.0, 1e-3);
  EXPECT_GT(attention_ms({tiled, longer}, {true, 32}), 0);
}

TEST(Predictor, RefusesAMicroBatchOfNoTokens) {
  analysis::BatchCosts costs{.groups = {{}}, .batches = {{1, true, 8, 0, 1, {{0, 1}}}}};
  costs.summary.recording.properties["settings.micro_batch_size"] = std::int64_t{0};
  predict::Predictor predictor;
  predictor.add("trace", costs);
  EXPECT_THROW(predictor.predict(8, 1), std::runtime_error);
}

}  // namespace
}  // namespace lmprof
