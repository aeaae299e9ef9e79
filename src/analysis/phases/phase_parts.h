// The sequences' parts of one phase. Most phases of a long run have one plain token of one
// sequence, which is packed into the list itself. So parts are handed out by value.
#pragma once

#include <iterator>
#include <vector>

#include "analysis/boxed.h"
#include "trace/events.h"

namespace lmprof::analysis {

class PhaseParts {
 public:
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using difference_type = std::ptrdiff_t;
    using value_type = trace::SequenceTokens;
    using reference = value_type;
    using pointer = void;

    Iterator() = default;
    Iterator(const PhaseParts& parts, std::size_t place) : parts_(&parts), place_(place) {}

    value_type operator*() const { return (*parts_)[place_]; }
    Iterator& operator++() { return *this = {*parts_, place_ + 1}; }
    Iterator operator++(int) { return {*parts_, place_++}; }
    bool operator==(const Iterator&) const = default;

   private:
    const PhaseParts* parts_ = nullptr;
    std::size_t place_ = 0;
  };

  PhaseParts() = default;
  explicit PhaseParts(const std::vector<trace::SequenceTokens>& parts) {
    if (parts.empty()) return;
    const trace::SequenceTokens& first = parts.front();
    packed_ = {first.depth,
               first.request,
               first.phase,
               static_cast<std::int16_t>(first.sequence),
               static_cast<std::uint8_t>(first.input),
               first.outputs == 1,
               true};
    if (parts.size() > 1 || unpacked() != first) all_ = Boxed(parts);
  }

  bool empty() const { return !packed_.is_there; }
  std::size_t size() const { return all_ ? all_->size() : packed_.is_there ? 1 : 0; }
  trace::SequenceTokens operator[](std::size_t place) const {
    return all_ ? (*all_)[place] : unpacked();
  }
  trace::SequenceTokens front() const { return (*this)[0]; }
  Iterator begin() const { return {*this, 0}; }
  Iterator end() const { return {*this, size()}; }

 private:
  struct Packed {
    std::int32_t depth;
    std::uint32_t request;
    trace::StringId phase;
    std::int16_t sequence;
    std::uint8_t input;
    bool has_output : 1;
    bool is_there : 1;
  };

  trace::SequenceTokens unpacked() const {
    return {.sequence = packed_.sequence,
            .depth = packed_.depth,
            .tokens = 1,
            .phase = packed_.phase,
            .input = static_cast<trace::Input>(packed_.input),
            .outputs = packed_.has_output ? 1 : 0,
            .request = packed_.request};
  }

  Packed packed_{};
  Boxed<std::vector<trace::SequenceTokens>> all_;  // unless `packed_` says it all
};

}  // namespace lmprof::analysis
