// Finds for each chunk of a trace the times at which a filter selects any of its work. That is when
// the work's phase began, which may be many chunks earlier, or without a phase when the work did.
#pragma once

#include "analysis/index/layout.h"

namespace lmprof::analysis {

class ChunkTimes {
 public:
  explicit ChunkTimes(const trace::Reader& reader) : reader_(&reader) {}

  void add(const trace::Event& event, std::uint64_t offset);
  // Sets the head's `chunks` and `lost_phases`.
  void finish(const SettledRun& run, IndexHead& head) const;

 private:
  struct Chunk {
    Block block;
    std::vector<trace::PhaseId> phases;  // that its events name
  };

  const trace::Reader* reader_;
  std::vector<Chunk> chunks_;
};

}  // namespace lmprof::analysis
