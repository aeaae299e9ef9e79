// Halves the sorted list again and again, and leaves out each part that no time reaches into.
#include "analysis/overlap_index.h"

#include <algorithm>

namespace lmprof::analysis {

OverlapIndex::OverlapIndex(std::span<const Interval> intervals) {
  nodes_.reserve(intervals.size());
  for (const Interval& interval : intervals) nodes_.push_back({interval, nodes_.size()});
  std::ranges::sort(nodes_, {}, [](const Node& node) { return node.own.begin; });
  note_last_end(nodes_);
}

double OverlapIndex::note_last_end(std::span<Node> nodes) {
  if (nodes.empty()) return -kNever;
  const std::size_t middle = nodes.size() / 2;
  return nodes[middle].last_end =
             std::max({nodes[middle].own.end, note_last_end(nodes.first(middle)),
                       note_last_end(nodes.subspan(middle + 1))});
}

void OverlapIndex::collect(std::span<const Node> nodes, std::span<const Interval> times,
                           std::vector<std::size_t>& places) {
  if (nodes.empty()) return;
  const std::size_t middle = nodes.size() / 2;
  times = within_reach(times, {nodes.front().own.begin, nodes[middle].last_end});
  if (times.empty()) return;
  if (!within_reach(times, nodes[middle].own).empty()) places.push_back(nodes[middle].place);
  collect(nodes.first(middle), times, places);
  collect(nodes.subspan(middle + 1), times, places);
}

std::vector<std::size_t> OverlapIndex::meeting(std::span<const Interval> times) const {
  std::vector<std::size_t> places;
  collect(nodes_, times, places);
  std::ranges::sort(places);
  return places;
}

}  // namespace lmprof::analysis
