// The tables of `export --to sqlite` and `export --to tables`.
#pragma once

#include "analysis/timeline.h"
#include "schema/rows.h"

namespace lmprof::schema {

// One time that a phase ran.
struct PhaseRun {
  const analysis::Slice& slice;
  const analysis::Phase& phase;
  analysis::TimeSplit split = phase.split();
};

// One reading of a sensor or counter.
struct Sample {
  const analysis::TimelineTrack& track;
  std::int64_t time_ns = 0;
  double value = 0;
};

struct Fact {
  std::optional<int> segment;
  std::string key;
  Json value;
};

// Normalised tables, with a row for every run of a kernel.
struct SqlTables {
  Relation<PhaseRun> phases;
  Relation<analysis::TokenRow> tokens;
  Relation<analysis::Slice> kernels;
  Relation<analysis::Slice> kernel_runs;
  Relation<analysis::Slice> worker_runs;
  Relation<analysis::Slice> spans;
  Relation<Sample> samples;
  Relation<analysis::TimelineTrack> tracks;
  Relation<Fact> facts;

  std::vector<const AnyRelation*> all() const {
    return {&phases, &tokens,  &kernels, &kernel_runs, &worker_runs,
            &spans,  &samples, &tracks,  &facts};
  }
};
SqlTables sql_tables();

// Tables that need no joins. A kernel's runs are added up into one row for each segment and phase.
struct DataFrames {
  Relation<analysis::RecordingFacts> recordings;
  Relation<analysis::Segment> segments;
  Relation<PhaseRun> phases;
  Relation<analysis::TokenRow> tokens;
  Relation<InSegment<analysis::KernelTotal>> kernels;
  Relation<Sample> counters;
  Relation<analysis::Slice> markers;

  std::vector<const AnyRelation*> all() const {
    return {&recordings, &segments, &phases, &tokens, &kernels, &counters, &markers};
  }
};
DataFrames data_frames();

}  // namespace lmprof::schema
