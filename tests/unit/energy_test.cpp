// Real meters' logs, and how counters are shared out between phases.
#include <gmock/gmock.h>

#include "import/power_log.h"
#include "unit/scratch_trace.h"

namespace lmprof::analysis {
namespace {

using testing::ScratchTrace;

// From the checkout's root, where the tests run.
const std::filesystem::path kLogs = "../shared/data/power";

// Of a phase that fills the run.
Summary join(const std::filesystem::path& log, const import::Run& run) {
  ScratchTrace trace;
  trace.phase("decode", 0, static_cast<trace::Ticks>(run.seconds * 1e6), {{"decode"}});
  trace.writer.flush();
  trace::Reader reader(trace.file.path());
  const auto read_meter = [&](const RecordingFacts&) {
    MeterLog meter{"meter", import::read_power_log(log, {}, run).watts};
    for (auto& [time, watts] : meter.watts) time *= 1e9;
    return meter;
  };
  return summarize(reader, {}, {.read_meter = read_meter});
}

TEST(Energy, TheJetsonLogBetweenItsMarkers) {
  if (!std::filesystem::exists(kLogs)) GTEST_SKIP() << "there is no ../shared/data";
  std::map<std::string, long double> markers;
  std::ifstream file(kLogs / "orin_q4km_markers.txt");
  for (std::string name; file >> name;) file >> markers[name];
  const Summary summary = join(kLogs / "orin_q4km_power.csv",
                               {static_cast<std::int64_t>(markers["cmd_start"] * 1e9L),
                                static_cast<double>(markers["cmd_end"] - markers["cmd_start"])});
  EXPECT_NEAR(summary.totals.phase("decode")->energy_j.value_or(0), 1785.72, 1785.72e-4);
  EXPECT_NEAR(summary.energy.value_or(Energy{}).idle_w.value_or(0), 11.16, 0.01);
}

TEST(Energy, MlperfsLogInItsRunWindow) {
  if (!std::filesystem::exists(kLogs)) GTEST_SKIP() << "there is no ../shared/data";
  // From 2023-02-26 12:41:06.053.
  const Summary summary =
      join(kLogs / "mlperf_firefly_spl.txt", {1'677'415'266'053'000'000, 600.199});
  EXPECT_NEAR(summary.totals.phase("decode")->energy_j.value_or(0), 4478.52, 0.05);
}

TEST(Counters, WhatMayBelongToTheNeighbourIsOutsideTheLowerBound) {
  ScratchTrace trace;
  trace.phase("load", 0, 150'000);
  trace.phase("decode", 150'000, 400'000, {{"decode"}});
  const trace::TrackId process =
      trace.writer.intern(trace::Track{.kind = trace::TrackKind::kSensor});
  trace::Ticks time = 0;
  for (const double faults : {0, 500, 900, 902, 905}) {
    trace.writer.write(
        trace::Counter{process, trace.writer.intern("major faults"), {}, time, faults});
    time += 100'000'000;
  }
  const SensorTotal decode = trace.summarize({.phase = "decode"}).totals.sensors.at(0);
  EXPECT_THAT((std::array{decode.min, decode.total, decode.max}),
              ::testing::ElementsAre(5, 205, 405));
}

}  // namespace
}  // namespace lmprof::analysis
