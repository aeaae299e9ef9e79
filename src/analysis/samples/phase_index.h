// Finds the phase that was open at a given time, among some phases.
#pragma once

#include <algorithm>
#include <vector>

#include "analysis/phases/phase_log.h"

namespace lmprof::analysis {

class PhaseIndex {
 public:
  PhaseIndex() = default;
  explicit PhaseIndex(std::vector<const Phase*> phases) : by_begin_(std::move(phases)) {
    std::ranges::stable_sort(by_begin_, {}, begin_of);
    std::vector<const Phase*> open;
    const auto close_until = [&](double ns) {
      while (!open.empty() && open.back()->time.end <= ns) {
        const double end = open.back()->time.end;
        while (!open.empty() && open.back()->time.end <= end) open.pop_back();
        changes_.push_back({end, open.empty() ? nullptr : open.back()});
      }
    };
    for (const Phase* phase : by_begin_) {
      close_until(phase->time.begin);
      open.push_back(phase);
      changes_.push_back({phase->time.begin, phase});
    }
    close_until(kNever);
  }

  bool is_empty() const { return by_begin_.empty(); }

  // Of several, the one that began last. Null if none was open.
  const Phase* at(double ns) const {
    const auto after = std::ranges::upper_bound(changes_, ns, {}, &Change::ns);
    return after != changes_.begin() ? after[-1].phase : nullptr;
  }

  // The last phase that began before that time, and the first after it. Either may be null.
  std::pair<const Phase*, const Phase*> around(double ns) const {
    const auto after = std::ranges::upper_bound(by_begin_, ns, {}, begin_of);
    return {after != by_begin_.begin() ? after[-1] : nullptr,
            after != by_begin_.end() ? *after : nullptr};
  }

 private:
  struct Change {
    double ns;
    const Phase* phase;
  };
  static double begin_of(const Phase* phase) { return phase->time.begin; }

  std::vector<const Phase*> by_begin_;
  std::vector<Change> changes_;
};

}  // namespace lmprof::analysis
