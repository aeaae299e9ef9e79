// How often predict's intervals hold, on simulated engines and machines.
#include <gmock/gmock.h>

#include <numbers>
#include <random>

#include "experiment/predict/calm_fit.h"

namespace lmprof::predict {
namespace {

// A token of a prompt costs 3 ms and its attention. Beyond `knee` tokens the activations outgrow a
// cache, and each doubling multiplies that by `bend`.
struct SimulatedEngine {
  double knee = 1e9;
  double bend = 1;

  std::pair<double, double> prompt_ms(double tokens) const {
    const double factor = std::pow(bend, std::log2(std::max(1.0, tokens / knee)));
    return {factor * (20 + 3 * tokens), factor * 0.004 * tokens * (tokens + 1) / 2};
  }
  double first_token_ms(double tokens) const {
    return prompt_ms(tokens).first + prompt_ms(tokens).second;
  }

  NamedCosts trace(std::int64_t tokens, double slowness) const {
    using analysis::Growth;
    const auto [weights, attention] = prompt_ms(static_cast<double>(tokens));
    analysis::BatchCosts costs{
        .groups = {{"MUL_MAT", "GPU", Growth::kTokens}, {"ATTN", "GPU", Growth::kMaskedAttention}},
        .batches = {{1, true, tokens, 0, 0, {{0, slowness * weights}, {1, slowness * attention}}},
                    {1, false, 1, tokens, 0, {{0, slowness * 78}}}}};
    costs.summary.totals.phases = {
        {.name = analysis::kPrefill, .total_ms = slowness * (weights + attention)},
        {.name = analysis::kDecode, .total_ms = slowness * 78}};
    return {std::to_string(tokens), costs};
  }
};

// std::normal_distribution differs between libraries.
double standard_normal(std::mt19937& random) {
  const auto uniform = [&] { return (static_cast<double>(random()) + 0.5) / 0x1p32; };
  const double radius = std::sqrt(-2 * std::log(uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

struct PredictedWorld {
  const char* name;
  double noise;  // from run to run
  double drift;  // of the machine, between the traces and the new run
  double bend;   // of the engine's cost, for each doubling beyond the traces
};

TEST(PredictedInterval, HoldsNineteenTimesInTwenty) {
  constexpr int kTrials = 200;
  for (const auto& [name, noise, drift, bend] : {PredictedWorld{"quiet", 0.01, 0, 0.12},
                                                 {"shared", 0.1, 0.05, 0.1},
                                                 {"noisy", 0.25, 0, 0.1}}) {
    for (const int repeats : {1, 4}) {
      for (const std::int64_t prompt : {400, 1024}) {
        std::mt19937 random(1);
        const auto factor = [&](double spread) {
          return std::exp(spread * standard_normal(random));
        };
        int held = 0;
        for (int trial = 0; trial < kTrials; ++trial) {
          const SimulatedEngine engine{256, factor(bend)};
          std::vector<NamedCosts> traces;
          traces.reserve(3 * repeats);
          for (int run = 0; run < 3 * repeats; ++run)
            traces.push_back(engine.trace(64 << run % 3, factor(noise)));
          const Figure figure = predict_from(traces, prompt, 2).first_token.value();
          const double truth =
              engine.first_token_ms(static_cast<double>(prompt)) * factor(std::hypot(noise, drift));
          held += figure.low.value() <= truth && truth <= figure.high.value() ? 1 : 0;
        }
        std::cout << name << ", " << 3 * repeats << " traces, " << prompt << ": " << held << '\n';
        EXPECT_GE(held, kTrials * 19 / 20) << name << ", " << repeats << ", " << prompt;
      }
    }
  }
}

TEST(PredictedInterval, IsNarrowWithinManyTracesAndWidensBeyondThem) {
  std::vector<NamedCosts> traces;
  traces.reserve(30);
  for (int run = 0; run < 30; ++run) traces.push_back(SimulatedEngine().trace(64 << run % 3, 1));
  const auto over = [&](std::int64_t prompt) {
    const Figure figure = predict_from(traces, prompt, 2).first_token.value();
    return figure.high.value() / figure.ms;
  };
  EXPECT_LT(over(200), 1.12);
  EXPECT_GT(over(512), 3020 / 2289.0);
  EXPECT_LT(over(512), over(1024));
  EXPECT_LT(over(1024), 1.6);
}

TEST(PaddedPrompts, CostWhatTheirPaddedLengthDoes) {
  // A position costs 2 ms, and a batch 10 ms more. The last token goes by itself.
  std::vector<NamedCosts> traces;
  for (const auto& [tokens, padded] : {std::pair(5, 128), {100, 128}, {200, 256}}) {
    NamedCosts& trace = traces.emplace_back(SimulatedEngine().trace(tokens, 1));
    trace.costs.batches = {{1, true, tokens, 0, 0, {{0, 10 + 2.0 * padded}}, padded - tokens},
                           {1, true, 1, tokens, 0, {{0, 12}}}};
  }
  const auto first_token_ms = [&](std::int64_t prompt) {
    return predict_from(traces, prompt, 1).first_token.value().ms;
  };
  EXPECT_NEAR(first_token_ms(20), 266 + 12, 1e-3);
  EXPECT_NEAR(first_token_ms(129), 266 + 12, 1e-3);
  EXPECT_NEAR(first_token_ms(130), 522 + 12, 1e-3);
  EXPECT_NEAR(first_token_ms(1), 12, 1e-3);
}

NamedCosts slowed_trace(std::int64_t tokens) {
  NamedCosts trace = SimulatedEngine().trace(tokens, 2.5);
  double lost_ms = 0;
  for (const analysis::PhaseTotal& phase : trace.costs.summary.totals.phases)
    lost_ms += phase.total_ms * 0.6;
  trace.costs.summary.findings = {{.id = "competing-load", .cost_ms = lost_ms}};
  return trace;
}

TEST(DisturbedPrediction, WarnsAndReachesDownToTheCalmFigure) {
  const Prediction result =
      predict_from({slowed_trace(64), slowed_trace(128), slowed_trace(256)}, 200, 10);
  EXPECT_TRUE(result.is_disturbed);
  EXPECT_THAT(result.notes[0], ::testing::StartsWith("3 traces were disturbed"));
  EXPECT_LT(result.token_latency->low.value(), 78);
  EXPECT_LT(result.first_token->low.value(), SimulatedEngine().first_token_ms(200));
  EXPECT_LT(result.total->low.value(), SimulatedEngine().first_token_ms(200) + 9 * 78);
}

TEST(DisturbedPrediction, RestsOnTheCalmTracesWhereThereAreThree) {
  const SimulatedEngine engine;
  const Prediction result = predict_from(
      {engine.trace(64, 1), slowed_trace(100), engine.trace(128, 1), engine.trace(256, 1)}, 200,
      10);
  EXPECT_FALSE(result.is_disturbed);
  EXPECT_THAT(result.disturbed_traces, ::testing::ElementsAre("100"));
  EXPECT_NEAR(result.token_latency->ms, 78, 1e-6);
}

}  // namespace
}  // namespace lmprof::predict
