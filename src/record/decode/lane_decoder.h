// Turns the stamps in one ring into GraphRun events. A lane is one thread's share of one run of a
// graph. Its stamps mark where each node starts and where the thread waited at a barrier.
//
// The end of a wait may depend on other lanes (see barriers.h). So stamps are first kept as marks,
// which are settled at the end of the lane or of the round, when the other rings have been read
// too.
#pragma once

#include "abi/ring.h"
#include "record/decode/barriers.h"
#include "record/decode/graph_catalog.h"
#include "trace/writer.h"

namespace lmprof::record {

class LaneDecoder {
 public:
  LaneDecoder(trace::Writer& writer, Barriers& barriers, abi::Ticks ticks_per_ms);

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
  struct Mark {
    enum class Kind : std::uint32_t { kNodeStart, kTimedWait, kUntimedWait };
    Kind kind;
    std::uint32_t node;
    abi::Ticks begin;
    abi::Ticks end;  // of a timed wait
  };

  void add_wait(Mark::Kind kind, abi::Ticks begin, abi::Ticks end);
  // Stops at the first wait that lacks another lane's arrival, unless it began before `given_up`.
  void settle(abi::Ticks given_up);
  void start_node(const Mark& mark);
  std::optional<abi::Ticks> next_last_arrival() const;
  void settle_wait(const Mark& wait, std::optional<abi::Ticks> last_arrival);
  void end_node(std::size_t next_place, abi::Ticks time);
  void round_times();
  void write_run();

  trace::Writer* writer_;
  Barriers* barriers_;
  abi::Ticks grain_;
  DescribedGraph* graph_ = nullptr;  // null outside a lane
  std::uint32_t lanes_ = 0;
  trace::GraphRun run_;
  trace::Graph sequence_;

  abi::Ticks last_stamp_time_ = 0;
  abi::Tag last_tag_ = abi::Tag::kRecord;  // kRecord before the first node
  std::vector<Mark> marks_;
  std::shared_ptr<Arrivals> arrivals_;
  std::size_t marked_waits_ = 0;

  WakeUps* wake_ups_ = nullptr;
  std::size_t settled_waits_ = 0;
  abi::Ticks settled_until_ = 0;
  bool has_node_ = false;
  bool is_abandoned_ = false;    // from `node_start_` on, since the end of a wait can't be known
  bool ends_with_wait_ = false;  // the node does so far
  std::size_t node_place_ = 0;
  abi::Ticks node_start_ = 0;
  abi::Ticks node_wait_ = 0;
};

}  // namespace lmprof::record
