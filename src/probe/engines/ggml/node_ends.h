// One run of a graph on the CPU, timed from the moments at which its first thread ended a node.
#pragma once

#include "probe/engines/ggml/description.h"

namespace lmprof::probe::ggml {

class NodeEnds {
 public:
  // The run starts now.
  NodeEnds(const Library& library, Graph* graph);
  NodeEnds(const NodeEnds&) = delete;
  NodeEnds& operator=(const NodeEnds&) = delete;
  ~NodeEnds();

  void add() {
    if (times_ != nullptr && count_ < nodes_.size()) times_[count_] = now();
    ++count_;
  }
  // The run has just ended.
  void write(bool failed);

 private:
  // Which nodes a release of ggml reports the end of.
  enum class Course { kEveryNode, kComputedNodes, kWithFusedPairs };

  // Calls visit(its first node, its number) for each step of the course, and gives their number.
  std::size_t follow(Course course, auto visit);
  bool write_lane(Course course, Ticks end);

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
