// Times the nodes of an inference by the ITT ranges that OpenVINO's CPU plugin opens around them.
// A node costs two readings of the clock, and its preparation one. Records are written afterwards.
#pragma once

#include <atomic>
#include <cstddef>

#include "probe/engines/openvino/graph.h"

namespace lmprof::probe::openvino {

// From now on, the ranges within an inference are no longer recorded as markers.
void take_over_ranges();

// No range names its request. Call this when the CPU plugin works on one, within a range.
void see_request(const void* request);
// The request's nodes are no longer any model's.
void disown(const void* request);

// What the dynamic lengths of a graph stand for in one inference.
struct Lengths {
  std::uint32_t outer;
  std::uint32_t inner;
  std::uint32_t logits;  // rows of them, or 0 if unknown
  std::uint32_t sequences;
  NameId cache_type;
};

// The nodes that ran in one request's latest inference. Zeroed memory is a valid object.
class NodeRuns {
 public:
  // Without a graph, nodes are still timed, with only their names and kinds.
  void prepare(const Graph& graph);
  void free();

  // The nodes that the CPU plugin runs for this request are this model's, on whichever thread.
  void own(const void* request);

  void begin(bool times_nodes);
  void end();

  std::size_t count() const { return count_; }
  // Some releases give every range the name of the first node that ever ran.
  bool has_named_nodes() const;
  // Returns the time that the nodes took.
  Ticks write_ops(const Graph& graph, const Lengths& lengths, Id phase);
  // Names the time from `begin` to `end` that belongs to no node.
  void write_gaps(Ticks begin, Ticks end, Id phase) const;

 private:
  friend struct Ranges;

  // A node's execution, or its preparation.
  struct Run {
    const void* source;  // the name of its range, or the plugin's object that is being prepared
    const char* kind;
    Ticks begin;
    Ticks end;
    bool prepares;
    bool may_hold_wait;  // for another thread, which prepares the kernels of several nodes
    // Most inferences run the same nodes in the same order, which saves looking them up.
    const void* last_source;
    const Node* node;
  };

  // Whether it is known which node all of the time belongs to.
  bool is_op(const Run& run) const;
  Run* open_preparation() const;

  Run* runs_;
  std::size_t room_;
  std::size_t count_;
  std::size_t lost_;
  std::uint32_t depth_;
  bool needs_kinds_;
  bool prepares_alone_;  // the plugin has been seen to do both stages of one node after another
  std::atomic<bool> times_nodes_;
  // By a thread. An inference that is split with another device may come to the CPU many times.
  std::atomic<bool> is_taken_;
};

}  // namespace lmprof::probe::openvino
