// A compact string interner: one buffer holds all strings, with an open-addressing index over it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lmprof::trace {

// Numbers distinct strings from 1, with about 20 bytes of overhead for each.
class NumberedStrings {
 public:
  std::size_t size() const { return ends_.size() - 1; }

  std::string_view operator[](std::uint32_t number) const {
    return std::string_view(bytes_).substr(ends_[number - 1], ends_[number] - ends_[number - 1]);
  }

  std::uint32_t number_of(std::string_view text) {
    if (2 * ends_.size() > index_.size()) {
      index_.assign(std::max<std::size_t>(64, 2 * index_.size()), 0);
      for (std::uint32_t number = 1; number <= size(); ++number)
        entry_for((*this)[number]) = number;
    }
    std::uint32_t& entry = entry_for(text);
    if (entry == 0) {
      ends_.push_back(bytes_.append(text).size());
      entry = static_cast<std::uint32_t>(size());
    }
    return entry;
  }

 private:
  std::uint32_t& entry_for(std::string_view text) {
    for (std::size_t place = std::hash<std::string_view>()(text);; ++place) {
      std::uint32_t& entry = index_[place & (index_.size() - 1)];
      if (entry == 0 || (*this)[entry] == text) return entry;
    }
  }

  std::string bytes_;
  std::vector<std::size_t> ends_ = {0};
  std::vector<std::uint32_t> index_;  // its size is a power of two
};

}  // namespace lmprof::trace
