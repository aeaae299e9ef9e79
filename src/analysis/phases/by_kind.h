// Remembers what was looked up for the kinds of phase that came last. A long run has millions of
// phases of a few kinds, and finding each one's sums by its name would be most of a pass over them.
#pragma once

#include <array>

#include "analysis/phases/phase_log.h"

namespace lmprof::analysis {

// Phases of one kind have the same label and segment, and all or none of them has a context.
template <class Value>
class ByKind {
 public:
  // Calls `look_up` unless it remembers the kind. It may forget one at any time.
  Value of(const Phase& phase, auto look_up) {
    const Kind kind{phase.name, phase.segment, phase.outcome, phase.context != 0};
    for (const Entry& entry : entries_) {
      if (entry.is_used && entry.kind == kind) return entry.value;
    }
    return (entries_[added_++ % entries_.size()] = {true, kind, look_up()}).value;
  }

 private:
  struct Kind {
    trace::StringId name{};
    int segment = 0;
    Outcome outcome{};
    bool has_context = false;
    bool operator==(const Kind&) const = default;
  };
  struct Entry {
    bool is_used = false;
    Kind kind;
    Value value{};
  };

  std::array<Entry, 12> entries_{};
  std::size_t added_ = 0;
};

}  // namespace lmprof::analysis
