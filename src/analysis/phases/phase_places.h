// Numbers phases from 0 in the order in which they come, and finds the number of an id.
//
// Ids mostly count up and the ones that are asked for are recent. So a sorted list, searched from
// its end, is several times smaller and quicker than a hash table of millions.
#pragma once

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <vector>

#include "trace/events.h"

namespace lmprof::analysis {

class PhasePlaces {
 public:
  std::size_t size() const { return highest_.size(); }

  // The id must be new, and not 0.
  void add(trace::PhaseId id) {
    const trace::PhaseId highest = highest_.empty() ? 0 : highest_.back();
    if (id < highest) out_of_order_.emplace(id, size());
    highest_.push_back(std::max(id, highest));
  }

  std::optional<std::size_t> find(trace::PhaseId id) const {
    if (id == 0 || highest_.empty() || id > highest_.back()) return std::nullopt;
    // Right where no id since has been skipped or late.
    if (const trace::PhaseId since = highest_.back() - id; since < size()) {
      const std::size_t place = size() - 1 - since;
      if (highest_[place] == id && (place == 0 || highest_[place - 1] < id)) return place;
    }
    std::size_t reach = 4;
    while (reach < size() && highest_[size() - reach] >= id) reach *= 8;
    const auto found = std::lower_bound(
        highest_.end() - static_cast<std::ptrdiff_t>(std::min(reach, size())), highest_.end(), id);
    if (*found == id) return found - highest_.begin();
    const auto late = out_of_order_.find(id);
    return late != out_of_order_.end() ? std::optional(late->second) : std::nullopt;
  }

 private:
  std::vector<trace::PhaseId> highest_;  // of the ids up to each place
  std::unordered_map<trace::PhaseId, std::size_t> out_of_order_;
};

}  // namespace lmprof::analysis
