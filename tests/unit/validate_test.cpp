#include <gtest/gtest.h>

#include <random>

#include "engines/all.h"
#include "experiment/validate/figures.h"

namespace lmprof::validate {
namespace {

// Twenty samples whose truths lie evenly within `spread` of their mean.
Agreement agreement(double measured, double truth, double spread) {
  std::vector<Sample> samples(20, {measured, truth});
  for (std::size_t place = 0; place < samples.size(); ++place)
    samples[place].truth_ms += spread * (static_cast<double>(place) / 9.5 - 1);
  return Agreement(samples);
}

TEST(Validate, AlphaAndEpsilonAreLmMeters) {
  const Agreement one({{81.1899, 82.1329}});
  EXPECT_NEAR(one.alpha(), 98.85, 0.005);
  EXPECT_NEAR(one.epsilon(), 11.481, 0.0005);
  EXPECT_EQ(judge_phase(one, 0.05, 0), Status::kUnresolved);
}

TEST(Validate, NoiseIsNeitherAPassNorAFailure) {
  EXPECT_EQ(judge_phase(agreement(100, 100, 0.1), 0.01, 0), Status::kPass);
  EXPECT_EQ(judge_phase(agreement(105, 100, 0.1), 0.01, 0), Status::kFail);
  EXPECT_EQ(judge_phase(agreement(105, 100, 0.1), 0.01, 0.1), Status::kUnresolved);
  for (const double measured : {100.0, 105.0}) {
    const Agreement noisy = agreement(measured, 100, 30);
    const Validation validation{{{"decode", {}, noisy, {}, judge_phase(noisy, 0.01, 0)}}};
    EXPECT_EQ(validation.verdict(), Status::kUnresolved);
  }
}

TEST(Validate, RunsThatWereDisturbedAlikeAreNoFailure) {
  EXPECT_EQ(judge_phase(Agreement({{104, 100}, {104.01, 100}}), 0.01, 0), Status::kUnresolved);
  std::vector<Sample> samples(1000, {100, 100});
  std::fill_n(samples.begin(), 600, Sample{100, 140});
  EXPECT_NE(judge_kernel(Agreement(samples), Agreement(samples)), Status::kFail);
  std::fill_n(samples.begin(), 800, Sample{100, 140});
  EXPECT_EQ(judge_kernel(Agreement(samples), Agreement(samples)), Status::kFail);
}

TEST(Validate, AWarmCacheIsToldFromAWrongClock) {
  EXPECT_EQ(judge_kernel(agreement(101, 100, 1), agreement(100, 100, 1)), Status::kPass);
  EXPECT_EQ(judge_kernel(agreement(150, 100, 1), agreement(100, 100, 1)), Status::kBiased);
  EXPECT_EQ(judge_kernel(agreement(150, 100, 1), agreement(150, 100, 1)), Status::kFail);
}

// Delays of 100, of which lmprof gives the kernel `gained`, give or take `spread`.
Status status_of_delays(double gained, double spread, std::size_t count = 20) {
  std::vector<Sample> samples(count, {gained, 100});
  for (std::size_t place = 0; place < count; ++place)
    samples[place].measured_ms +=
        spread * (2.0 * static_cast<double>(place) / static_cast<double>(count - 1) - 1);
  return judge_delay(Agreement::with_steady_truth(samples));
}

TEST(Validate, ADelayMustGoToItsKernelInFull) {
  EXPECT_EQ(status_of_delays(100.5, 0.5), Status::kPass);
  EXPECT_EQ(status_of_delays(105, 0.5), Status::kFail);
  EXPECT_EQ(status_of_delays(95, 0.5), Status::kFail);
  EXPECT_EQ(status_of_delays(0, 5), Status::kFail);
  EXPECT_EQ(status_of_delays(98, 0.5), Status::kUnresolved);
  EXPECT_EQ(status_of_delays(100, 20), Status::kUnresolved);
  EXPECT_EQ(status_of_delays(100, 0.1, 7), Status::kUnresolved);
}

TEST(Validate, ARowForComparisonNeitherMakesNorHoldsUpAPass) {
  const auto row = [](Status status, bool is_in_verdict) {
    return Accuracy{"kernel", {}, agreement(1, 1, 0), {}, status, {}, is_in_verdict};
  };
  EXPECT_EQ(Validation{{row(Status::kPass, false)}}.verdict(), Status::kUnresolved);
  const Validation both{{row(Status::kPass, true), row(Status::kUnresolved, false)}};
  EXPECT_EQ(both.verdict(), Status::kPass);
}

TEST(Validate, CountersAreAddedUpOverAServersRequests) {
  const auto counters = engines::named("llama.cpp")
                            .timers_in(
                                "prompt eval time =  14.70 ms /  6 tokens (2.45 ms per token)\n  "
                                "eval time = 30.38 ms / 7 "
                                "runs\n"
                                "prompt eval time =   1.30 ms /  2 "
                                "tokens\nllama_perf_sampler_print: sampling time = 1 ms\n");
  ASSERT_EQ(counters.size(), 2U);
  EXPECT_DOUBLE_EQ(counters.at("prefill").ms, 16);
  EXPECT_EQ(counters.at("prefill").tokens, 8U);
  EXPECT_DOUBLE_EQ(counters.at("decode").step_ms, 0.01);
}

TEST(Estimate, ItsIntervalHoldsTheTruthNineteenTimesInTwenty) {
  std::mt19937 random(1);
  std::student_t_distribution<double> noise(3);
  for (const std::size_t size : {3, 8, 40, 400}) {
    int held = 0;
    for (int trial = 0; trial < 1000; ++trial) {
      std::vector<double> samples(size);
      for (double& sample : samples) sample = 7 + noise(random);
      held += stats::trimmed_mean(samples).contains(7) ? 1 : 0;
    }
    EXPECT_NEAR(held, 950, 25) << size;
  }
}

}  // namespace
}  // namespace lmprof::validate
