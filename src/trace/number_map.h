// A hash table from numbers to numbers above 0, in one block of memory. With a node for each entry,
// as in std::unordered_map, an entry gets slower the more of them a trace has.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace lmprof::trace {

class NumberMap {
 public:
  std::size_t size() const { return size_; }

  // 0 if the key is absent.
  std::uint32_t find(std::uint64_t key) const { return slots_[place_of(key)].value; }

  void set(std::uint64_t key, std::uint32_t value) {
    if (2 * size_ >= slots_.size()) {
      for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
        if (slot.value != 0) slots_[place_of(slot.key)] = slot;
      }
    }
    Slot& slot = slots_[place_of(key)];
    if (slot.value == 0) ++size_;
    slot = {key, value};
  }

 private:
  struct Slot {
    std::uint64_t key = 0;
    std::uint32_t value = 0;
  };

  // Keys that count up are mostly used in that order, so each eight of them stay side by side.
  std::size_t place_of(std::uint64_t key) const {
    std::uint64_t mixed = key / 8 * 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15 >> 32;
    for (std::size_t place = mixed * 8 + key % 8;; ++place) {
      place &= slots_.size() - 1;
      if (slots_[place].value == 0 || slots_[place].key == key) return place;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);  // their number is a power of two
  std::size_t size_ = 0;
};

}  // namespace lmprof::trace
