// Keeps events in order while a verdict on one of them waits for what follows.
#pragma once

#include <deque>
#include <optional>

#include "trace/events.h"

namespace lmprof::analysis {

class HeldEvents {
 public:
  // Stays where it is until it is taken, which it is not while it has questions.
  struct Entry {
    trace::Event event;
    int questions = 0;

    trace::PhaseBegin& begin() { return std::get<trace::PhaseBegin>(event); }
  };

  Entry& add(trace::Event event) {
    weight_ += weight_of(event);
    return entries_.emplace_back(Entry{std::move(event)});
  }

  std::optional<trace::Event> take() {
    if (entries_.empty() || entries_.front().questions > 0) return std::nullopt;
    trace::Event event = std::move(entries_.front().event);
    entries_.pop_front();
    weight_ -= weight_of(event);
    return event;
  }

  bool is_empty() const { return entries_.empty(); }
  // At some tens of megabytes.
  bool is_full() const { return weight_ > 1 << 18; }

 private:
  static std::size_t weight_of(const trace::Event& event) {
    const auto* run = std::get_if<trace::GraphRun>(&event);
    return 1 + (run != nullptr ? run->durations.size() / 8 : 0);
  }

  std::deque<Entry> entries_;
  std::size_t weight_ = 0;
};

}  // namespace lmprof::analysis
