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
    if (link_nested()) return;
    std::ranges::stable_sort(by_begin_, {}, kBeginOf);
    link_nested();
  }

  bool is_empty() const { return by_begin_.empty(); }

  // Of several, the one that began last. Null if none was open.
  const Phase* at(double ns) const {
    std::size_t number = begun_by(ns);
    while (number != 0 && by_begin_[number - 1]->time.end <= ns) number = outer_[number - 1];
    return number != 0 ? by_begin_[number - 1] : nullptr;
  }

  // The last phase that began before that time, and the first after it. Either may be null.
  std::pair<const Phase*, const Phase*> around(double ns) const {
    const std::size_t begun = begun_by(ns);
    return {begun > 0 ? by_begin_[begun - 1] : nullptr,
            begun < by_begin_.size() ? by_begin_[begun] : nullptr};
  }

 private:
  static constexpr auto kBeginOf = [](const Phase* phase) { return phase->time.begin; };

  // Gives up, and returns false, if the phases are not in order.
  bool link_nested() {
    outer_.resize(by_begin_.size());
    for (std::size_t place = 1; place < by_begin_.size(); ++place) {
      const Interval& time = by_begin_[place]->time;
      if (time.begin < by_begin_[place - 1]->time.begin) return false;
      auto outer = static_cast<std::uint32_t>(place);
      while (outer != 0 && by_begin_[outer - 1]->time.end <= time.end) outer = outer_[outer - 1];
      outer_[place] = outer;
    }
    return true;
  }

  // How many phases have begun. Callers mostly move forward in time, so the search starts at the
  // last result, in steps that double.
  std::size_t begun_by(double ns) const {
    auto from = by_begin_.begin() + last_begun_;
    auto to = from;
    if (from != by_begin_.begin() && kBeginOf(from[-1]) > ns) from = by_begin_.begin();
    for (std::ptrdiff_t step = 1; to != by_begin_.end() && kBeginOf(*to) <= ns; step *= 2) {
      from = to + 1;
      to += std::min(step, by_begin_.end() - to);
    }
    last_begun_ = std::ranges::upper_bound(from, to, ns, {}, kBeginOf) - by_begin_.begin();
    return static_cast<std::size_t>(last_begun_);
  }

  std::vector<const Phase*> by_begin_;
  // For each, the number (from 1) of the nearest one before it that ends later. 0 for none.
  std::vector<std::uint32_t> outer_;
  mutable std::ptrdiff_t last_begun_ = 0;
};

}  // namespace lmprof::analysis
