// A lock-free table of fixed size, which maps the addresses of an engine's objects to what the
// probe knows about each.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "probe/runtime/atomics.h"

namespace lmprof::probe {

// Threads may use it at once for different keys. A search is linear, so it is for few objects.
template <class Value, std::size_t Size>
class PointerTable {
 public:
  Value* find(const void* key) {
    for (std::size_t place = 0; key != nullptr && place < used_.load(); ++place) {
      if (keys_[place].load(std::memory_order_acquire) == key) return &values_[place];
    }
    return nullptr;
  }

  // Null if the table is full.
  Value* find_or_add(const void* key) {
    if (Value* found = find(key)) return found;
    for (std::size_t place = 0; key != nullptr && place < Size; ++place) {
      if (const void* free = nullptr; !keys_[place].compare_exchange_strong(free, key)) continue;
      raise_to(used_, place + 1);
      return &values_[place];
    }
    return nullptr;
  }

  void erase(const void* key) {
    Value* value = find(key);
    if (value == nullptr) return;
    *value = {};
    keys_[static_cast<std::size_t>(value - values_.data())].store(nullptr);
  }

  template <class Visit>
  void for_each(Visit visit) {
    for (std::size_t place = 0; place < used_.load(); ++place) {
      if (keys_[place].load() != nullptr) visit(values_[place]);
    }
  }

 private:
  std::array<std::atomic<const void*>, Size> keys_{};
  std::atomic<std::size_t> used_ = 0;
  std::array<Value, Size> values_{};
};

}  // namespace lmprof::probe
