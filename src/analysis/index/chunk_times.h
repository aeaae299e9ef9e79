// Finds for each chunk of a trace the times whose reports need it. Mostly that is the chunk's own
// time. But a filter selects work by when its phase began, which may be many chunks earlier, and a
// device's work is placed by earlier snapshots of its clock.
#pragma once

#include "analysis/index/layout.h"

namespace lmprof::analysis {

class ChunkTimes {
 public:
  explicit ChunkTimes(const trace::Reader& reader) : reader_(&reader) {}

  void add(const trace::Event& event, std::uint64_t offset);
  // Sets the head's `chunks` and `lost_phases`. Needs its `tracks`.
  void finish(const SettledRun& run, IndexHead& head) const;

 private:
  struct Chunk {
    Block block;                         // with the time in which its work begins
    std::vector<trace::PhaseId> phases;  // that its events name
  };
  struct Snapshot {
    std::uint64_t chunk;
    trace::ClockSnapshot event;
  };

  void add_snapshots_of_devices(IndexHead& head) const;

  const trace::Reader* reader_;
  std::vector<Chunk> chunks_;
  std::map<trace::ClockId, std::vector<Snapshot>> snapshots_;
};

}  // namespace lmprof::analysis
