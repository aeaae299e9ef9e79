// Works out which ranges lie inside which on each track, as calls do on a stack.
#pragma once

#include <vector>

#include "import/traces/conversion.h"

namespace lmprof::import {

class Nesting {
 public:
  static constexpr std::uint32_t kNone = ~0U;

  struct Item {
    Range range;
    std::uint32_t tag = 0;  // for the caller's use
    std::uint32_t parent = kNone;
  };

  // Throws std::runtime_error if the items are nested too deeply.
  explicit Nesting(std::vector<Item> items);

  // Sorted by track and time. Each item comes before those inside it.
  const std::vector<Item>& items() const { return items_; }
  // Null if no item holds all of the range.
  const Item* innermost_around(const Range& range) const;
  // The items, each shortened to its self time. Those within an outermost item are laid back to
  // back, so that together they cover its range.
  std::vector<Item> flattened() const;

 private:
  void find_outlasting();

  std::vector<Item> items_;
  std::vector<std::uint32_t> outlasting_;  // for each item, its nearest ancestor that ends later
};

}  // namespace lmprof::import
