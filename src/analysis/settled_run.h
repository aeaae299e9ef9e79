// What a trace holds once it has been read, before any filter. With the work that passes a filter
// (WorkTotals), a Summary follows from it alone, so an index can stand in for the read.
#pragma once

#include "analysis/samples/joined_samples.h"
#include "analysis/sensors/sensor_totals.h"
#include "analysis/totals/part_finder.h"

namespace lmprof::analysis {

// What is added up over the whole recording, or holds for all of it.
struct RunTotals {
  RecordingFacts recording;
  WallTime wall_time;
  std::vector<Properties> segment_properties;  // from segment 1
  std::vector<Gpu> gpus;
  std::vector<Loss> missing_times;
  bool misses_work_outside_phases = false;
  double longest_delay_outside_phases_ns = 0;
  std::vector<SensorTotal> sensors;
  std::optional<Energy> energy;
  std::string why_no_energy;
  Memory memory;
  std::vector<ExpertTotal> experts;
  FirstSteps first_steps;
  Stacks stacks;
};

// From an index, all but the totals holds only what a report on some time needs.
struct SettledRun {
  explicit SettledRun(const trace::Reader& reader) : log(reader), sensors(reader) {}

  RunTotals totals;
  PhaseLog log;
  SensorTotals sensors;
  std::vector<TokenRow> tokens;
  std::vector<RequestRow> requests;
  std::vector<JoinedSample> samples;
};

}  // namespace lmprof::analysis
