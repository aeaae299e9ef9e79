// Ranges that lie inside one another on their tracks, as calls do.
#pragma once

#include <vector>

#include "import/traces/conversion.h"

namespace lmprof::import {

class Nesting {
 public:
  static constexpr std::uint32_t kNone = ~0U;

  struct Item {
    Range range;
    std::uint32_t tag = 0;  // the caller's own
    std::uint32_t parent = kNone;
  };

  // Throws PastLimit.
  explicit Nesting(std::vector<Item> items);

  // By track and time, each before those inside it.
  const std::vector<Item>& items() const { return items_; }
  // Null if none holds all of the range.
  const Item* innermost_around(const Range& range) const;
  // The items with only their own time. Within an outermost one they lie back to back, so together
  // they cover what it did.
  std::vector<Item> flattened() const;

 private:
  void find_outlasting();

  std::vector<Item> items_;
  std::vector<std::uint32_t> outlasting_;  // for each item, its nearest ancestor that ends later
};

}  // namespace lmprof::import
