// Writes the outline of each slice of a trace: its events without their detail, which is kernels,
// transfers and spans. Outlines lie in the file as chunks that readers skip, ready to take their
// slices' places. So old detail is dropped by copying bytes, and nothing is decoded again.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "trace/writer.h"

namespace lmprof::record {

class Outline {
 public:
  explicit Outline(trace::Writer& writer) : writer_(&writer) {}

  void add(const trace::Event& event);
  // The phases with ids in this range keep all their detail. That is for those of a saved slice,
  // whose work may be written after the slice has ended.
  void keep_detail_of(trace::PhaseId first, trace::PhaseId last) { whole_phases_ = {first, last}; }

  void end_round();
  void end_chunk();
  // The chunks of the open slice now lie so many bytes lower in the file.
  void move_down(std::uint64_t bytes) {
    for (trace::Extent& chunk : chunks_) chunk.offset -= bytes;
  }
  // Gives the chunks of the slice that has lasted this time, or none if the disk refused any.
  std::vector<trace::Extent> end_slice(std::uint64_t begin_ns, std::uint64_t end_ns);

 private:
  bool stays_whole(trace::PhaseId phase) const {
    return phase >= whole_phases_.first && phase <= whole_phases_.second;
  }
  void encode(const trace::Event& event);
  void drop(trace::TrackId track, trace::PhaseId phase, std::size_t ops, trace::Ticks end);

  trace::Writer* writer_;
  trace::ChunkEncoder chunk_;
  bool was_refused_ = false;  // a chunk of the open slice
  std::vector<trace::Extent> chunks_;
  std::map<std::pair<trace::PhaseId, trace::TrackId>, trace::DroppedWork>
      dropped_;  // in this round
  std::pair<trace::PhaseId, trace::PhaseId> whole_phases_{1, 0};
};

}  // namespace lmprof::record
