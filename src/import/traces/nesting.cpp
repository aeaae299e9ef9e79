// Sorts time ranges and links each to its parent, to find enclosing ranges and self times.
#include "import/traces/nesting.h"

#include <algorithm>
#include <tuple>

#include "import/errors.h"
#include "import/traces/numbers.h"
#include "trace/limits.h"

namespace lmprof::import {

Nesting::Nesting(std::vector<Item> items) : items_(std::move(items)) {
  const auto outer_first = [](const Item& left, const Item& right) {
    return std::tie(left.range.track, left.range.begin, right.range.duration) <
           std::tie(right.range.track, right.range.begin, left.range.duration);
  };
  if (!std::is_sorted(items_.begin(), items_.end(), outer_first)) {
    std::stable_sort(items_.begin(), items_.end(), outer_first);
  }
  for (std::uint32_t place = 1; place < items_.size(); ++place) {
    Item& item = items_[place];
    std::uint32_t open = items_[place - 1].range.track == item.range.track ? place - 1 : kNone;
    while (open != kNone && items_[open].range.end() <= item.range.begin)
      open = items_[open].parent;
    item.parent = open;
  }
  find_outlasting();
}

// Ranges that only overlap make long chains of parents, which a search should not have to walk.
void Nesting::find_outlasting() {
  outlasting_.assign(items_.size(), kNone);
  std::vector<std::uint32_t> depths(items_.size(), 1);
  for (std::size_t place = 0; place < items_.size(); ++place) {
    std::uint32_t& outer = outlasting_[place] = items_[place].parent;
    while (outer != kNone && items_[outer].range.end() <= items_[place].range.end())
      outer = outlasting_[outer];
    if (outer != kNone) depths[place] = depths[outer] + 1;
    if (depths[place] > trace::kMaxSliceDepth) {
      refuse_past_limit("a thread", trace::kMaxSliceDepth, "nested slices",
                        "Check that each thread has a \"tid\" of its own.");
    }
  }
}

const Nesting::Item* Nesting::innermost_around(const Range& range) const {
  const auto after = std::upper_bound(
      items_.begin(), items_.end(), range, [](const Range& wanted, const Item& item) {
        return std::tie(wanted.track, wanted.begin) < std::tie(item.range.track, item.range.begin);
      });
  if (after == items_.begin() || after[-1].range.track != range.track) return nullptr;
  auto place = static_cast<std::uint32_t>(after - items_.begin() - 1);
  while (place != kNone && items_[place].range.end() < range.end()) place = outlasting_[place];
  return place != kNone ? &items_[place] : nullptr;
}

std::vector<Nesting::Item> Nesting::flattened() const {
  std::vector<Item> flat = items_;
  for (const Item& item : items_) {
    if (item.parent == kNone) continue;
    // Rounded times can make a call seem to outlast its caller.
    const std::int64_t end = std::min(item.range.end(), items_[item.parent].range.end());
    std::int64_t& own = flat[item.parent].range.duration;
    own = std::max<std::int64_t>(0, own - (end - item.range.begin));
  }
  for (std::size_t place = 1; place < flat.size(); ++place) {
    if (flat[place].parent == kNone) continue;
    // Ranges that overlap without nesting could add up until the time overflows.
    Range& range = flat[place].range;
    range.begin = std::min(flat[place - 1].range.end(), 2 * kLatestNs - range.duration);
  }
  return flat;
}

}  // namespace lmprof::import
