// Interns one kind of definition for a writer, and can forget any of them. No id is given out
// twice. Each value has a mark, by which its owner tells those that are in use.
#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "trace/codec.h"
#include "trace/numbered_strings.h"

namespace lmprof::trace {

template <DefinitionId Id>
class MarkedValues {
 public:
  using Value = typename Defined<Id>::Type;

  std::size_t size() const { return packed_.size(); }

  Id intern(const Value& value, bool marks) {
    const std::uint32_t place = packed_.number_of(encoded(value));
    if (place == values_.size()) {
      values_.push_back(value);
      marks_.push_back(false);
    }
    if (marks) marks_[place] = true;
    return id_at(place);
  }

  // A dense index from 1, or 0 if the id was forgotten.
  std::uint32_t place_of(Id id) const {
    const auto number = static_cast<std::uint32_t>(id);
    if (number > forgotten_ + kept_.size()) return number - forgotten_;
    const auto found = std::ranges::lower_bound(kept_, id);
    return found != kept_.end() && *found == id
               ? static_cast<std::uint32_t>(found - kept_.begin()) + 1
               : 0;
  }
  // Empty if the id was forgotten.
  const Value& operator[](Id id) const { return values_[place_of(id)]; }

  void mark(Id id) { marks_[place_of(id)] = true; }
  void clear_marks() { marks_.assign(marks_.size(), false); }

  // Calls keeps(id, value, is_marked) for each. References to values become invalid.
  void keep_if(auto keeps) {
    MarkedValues rest;
    std::vector<Id> ids;
    for (std::uint32_t place = 1; place <= size(); ++place) {
      const Id id = id_at(place);
      // Once half of the ids are used up nothing is forgotten, so memory runs out before they do.
      if (!keeps(id, values_[place], marks_[place]) && forgotten_ < 1U << 31) continue;
      rest.intern(values_[place], marks_[place]);
      ids.push_back(id);
    }
    rest.forgotten_ = forgotten_ + static_cast<std::uint32_t>(size() - rest.size());
    rest.kept_ = std::move(ids);
    *this = std::move(rest);
  }

 private:
  Id id_at(std::uint32_t place) const {
    return place <= kept_.size() ? kept_[place - 1] : static_cast<Id>(place + forgotten_);
  }

  NumberedStrings packed_;
  std::deque<Value> values_ = std::deque<Value>(1);  // by place, as are the marks
  std::vector<bool> marks_ = {false};
  std::vector<Id> kept_;  // sorted; the ids of the first places
  std::uint32_t forgotten_ = 0;
};

}  // namespace lmprof::trace
