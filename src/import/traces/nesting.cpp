#include "import/traces/nesting.h"

#include <algorithm>
#include <tuple>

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
}

const Nesting::Item* Nesting::innermost_around(const Range& range) const {
  const auto after = std::upper_bound(
      items_.begin(), items_.end(), range, [](const Range& wanted, const Item& item) {
        return std::tie(wanted.track, wanted.begin) < std::tie(item.range.track, item.range.begin);
      });
  if (after == items_.begin() || after[-1].range.track != range.track) return nullptr;
  const Item* item = &after[-1];
  while (item->range.end() < range.end()) {
    if (item->parent == kNone) return nullptr;
    item = &items_[item->parent];
  }
  return item;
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
    if (flat[place].parent != kNone) flat[place].range.begin = flat[place - 1].range.end();
  }
  return flat;
}

}  // namespace lmprof::import
