// Finds which of many intervals meet a given time, without going through all of them. It is an
// interval tree, laid out in a list that is sorted by begin.
#pragma once

#include <span>
#include <vector>

#include "analysis/intervals.h"

namespace lmprof::analysis {

class OverlapIndex {
 public:
  explicit OverlapIndex(std::span<const Interval> intervals = {});

  // The places, from low to high, of those that overlap or touch any of `times`. The times must be
  // in order and not overlap.
  std::vector<std::size_t> meeting(std::span<const Interval> times) const;

 private:
  struct Node {
    Interval own;
    std::size_t place = 0;
    double last_end = 0;  // in the part of the list of which it is the middle
  };

  static double note_last_end(std::span<Node> nodes);
  static void collect(std::span<const Node> nodes, std::span<const Interval> times,
                      std::vector<std::size_t>& places);

  std::vector<Node> nodes_;
};

}  // namespace lmprof::analysis
