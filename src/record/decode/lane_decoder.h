// Turns the stamps in one ring into GraphRun events. A lane is one thread's share of one run of a
// graph. Its stamps mark where each node starts and where the thread waited at a barrier.
#pragma once

#include "abi/ring.h"
#include "record/decode/graph_catalog.h"
#include "trace/writer.h"

namespace lmprof::record {

class LaneDecoder {
 public:
  LaneDecoder(trace::Writer& writer, abi::Ticks ticks_per_ms);

  void begin(DescribedGraph& graph, const abi::LaneBeginRecord& record, trace::TrackId track,
             abi::Ticks time);
  // False for a stamp outside any lane.
  bool add(abi::Word stamp);
  void end(const abi::LaneEndRecord& record);
  // Ends the open lane, if there is one, without an end record. `run_is_over` says that its thread
  // has gone on to other work, and so did not die in the middle of the run.
  void close(bool run_is_over);

  // Writes the finished kernels of a run that began before `time`, so that a crash in the middle of
  // a long graph doesn't lose them.
  void write_if_older(abi::Ticks time);
  // Keeps the running graph in the catalog at the end of this generation.
  void keep_graph() {
    if (graph_ != nullptr) GraphCatalog::keep(*graph_);
  }

 private:
  void end_node(std::size_t next_place, abi::Ticks time);
  void round_times();
  void write_run();

  trace::Writer* writer_;
  abi::Ticks grain_;
  DescribedGraph* graph_ = nullptr;  // null outside a lane
  std::uint32_t lanes_ = 0;
  trace::GraphRun run_;
  trace::Graph sequence_;

  abi::Ticks last_time_ = 0;
  abi::Tag last_tag_ = abi::Tag::kRecord;  // kRecord before the first node
  std::size_t node_place_ = 0;
  abi::Ticks node_start_ = 0;
  abi::Ticks node_wait_ = 0;
};

}  // namespace lmprof::record
