// Times the nodes of an inference by the ITT ranges that OpenVINO's CPU plugin opens around them.
// While it runs, a node costs two readings of the clock. Its record is written afterwards.
#pragma once

#include <atomic>
#include <cstddef>

#include "probe/engines/openvino/graph.h"

namespace lmprof::probe::openvino {

// From now on, the ranges within an inference are no longer recorded as markers.
void take_over_ranges();

// Says that this thread runs models itself, such as a tokenizer, so that it is not taken for one of
// the plugin's.
void mark_programs_thread();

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

  // An asynchronous inference runs on some thread of the plugin's. One that is split with another
  // device may come to the CPU any number of times.
  void begin(bool times_nodes, bool is_async, bool is_split);
  void end();

  std::size_t count() const { return count_; }
  // Some releases give every range the name of the first node that ever ran.
  bool has_named_nodes() const {
    return count_ == 1 || (count_ > 1 && runs_[0].name != runs_[count_ - 1].name);
  }
  // When the plugin's thread finished an asynchronous inference, or 0 if that is not known.
  Ticks finished() const { return finished_.load(std::memory_order_acquire); }
  // Whether several started at once, so that it is not known which thread ran this one.
  bool is_in_doubt() const { return is_in_doubt_; }
  // A thread that took another model's inference for this one may outlast the request.
  bool is_held() const { return holders_ > 0; }
  // Returns the time that the nodes took.
  Ticks write_ops(const Graph& graph, const Lengths& lengths, Id phase);
  // Between some nodes, the plugin works out the next ones' shapes and prepares their kernels.
  void write_gaps(Ticks begin, Id phase) const;

 private:
  friend struct Ranges;

  struct Run {
    const char* name;
    const char* kind;
    Ticks begin;
    Ticks end;
    // Most inferences run the same nodes in the same order, which saves looking them up.
    const char* last_name;
    const Node* node;
  };

  // Null until an inference has begun with a range that names one of its nodes.
  const Graph* graph_;
  const void* thread_;  // the plugin's that last took an inference
  std::atomic<std::uint32_t> holders_;
  Run* runs_;
  std::size_t room_;
  std::size_t count_;
  std::size_t lost_;
  std::uint32_t depth_;
  bool needs_kinds_;
  bool times_nodes_;
  bool is_split_;
  bool is_in_doubt_;
  std::atomic<Ticks> finished_;
};

}  // namespace lmprof::probe::openvino
