// Times one run of a graph in a static ggml (see attachment.h). All that is seen there is a
// callback after each node, on the first thread. This collects those times, and then works out
// which nodes they belong to.
#pragma once

#include "probe/engines/ggml/description.h"

namespace lmprof::probe::ggml {

class NodeEnds {
 public:
  // Construct it just before the graph runs.
  NodeEnds(const Library& library, Graph* graph);
  NodeEnds(const NodeEnds&) = delete;
  NodeEnds& operator=(const NodeEnds&) = delete;
  ~NodeEnds();

  void add() {
    if (times_ != nullptr && count_ < nodes_.size()) times_[count_] = now();
    ++count_;
  }
  // Writes the nodes' times to the ring. Call it as soon as the run has ended.
  void write(bool failed);

 private:
  // Which nodes are followed by the callback. That differs between releases of ggml.
  enum class Reported { kEveryNode, kComputedNodes, kWithFusedPairs };

  // Calls visit(node index, callback number) for each callback that a release of that kind would
  // make, and gives their count.
  std::size_t follow(Reported reported, auto visit);
  bool write_lane(Reported reported, Ticks end);

  Library library_;
  Nodes nodes_;
  GraphIdentity identity_{};
  Id phase_ = 0;
  Ticks* times_ = nullptr;
  std::size_t count_ = 0;
  Ticks setup_ = 0;
  Ticks begin_ = 0;
};

}  // namespace lmprof::probe::ggml
