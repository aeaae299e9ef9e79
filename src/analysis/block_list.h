// A list that grows at its end and never moves its items. Unlike std::deque, whose blocks have 512
// bytes, it keeps a thousand items side by side, so that a pass over millions is prefetched.
#pragma once

#include <cstddef>
#include <iterator>
#include <type_traits>
#include <vector>

namespace lmprof::analysis {

template <class Item>
class BlockList {
 public:
  template <class List>
  class Iterator {
   public:
    using iterator_category = std::bidirectional_iterator_tag;
    using difference_type = std::ptrdiff_t;
    using value_type = Item;
    using reference = std::conditional_t<std::is_const_v<List>, const Item&, Item&>;
    using pointer = std::remove_reference_t<reference>*;

    Iterator() = default;
    Iterator(List& list, std::size_t place) : list_(&list), place_(place) {}

    reference operator*() const { return (*list_)[place_]; }
    pointer operator->() const { return &**this; }
    Iterator& operator++() { return *this = {*list_, place_ + 1}; }
    Iterator& operator--() { return *this = {*list_, place_ - 1}; }
    Iterator operator++(int) { return {*list_, place_++}; }
    Iterator operator--(int) { return {*list_, place_--}; }
    bool operator==(const Iterator&) const = default;

   private:
    List* list_ = nullptr;
    std::size_t place_ = 0;
  };

  Item& add(Item item) {
    if (size_++ % kBlock == 0) blocks_.emplace_back().reserve(kBlock);
    return blocks_.back().emplace_back(std::move(item));
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Item& operator[](std::size_t place) { return blocks_[place / kBlock][place % kBlock]; }
  const Item& operator[](std::size_t place) const {
    return blocks_[place / kBlock][place % kBlock];
  }
  Iterator<BlockList> begin() { return {*this, 0}; }
  Iterator<BlockList> end() { return {*this, size_}; }
  Iterator<const BlockList> begin() const { return {*this, 0}; }
  Iterator<const BlockList> end() const { return {*this, size_}; }

 private:
  static constexpr std::size_t kBlock = 1024;

  std::vector<std::vector<Item>> blocks_;
  std::size_t size_ = 0;
};

}  // namespace lmprof::analysis
