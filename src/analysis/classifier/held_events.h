// A queue that holds events back, in order, while a phase among them can't be classified until
// later events are read. Each decision that is still open on a phase is a "question".
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "trace/events.h"

namespace lmprof::analysis {

class HeldEvents {
 public:
  // An entry's address is stable until it is taken, and it is not taken while it has questions.
  struct Entry {
    trace::Event event;
    int questions = 0;
    trace::ContextId context = 0;  // whose sequences have the questions
    std::uint64_t step = 0;        // its thread's count of decode steps when it was added

    trace::PhaseBegin& begin() { return std::get<trace::PhaseBegin>(event); }
  };

  Entry& add(trace::Event event) {
    weight_ += weight_of(event);
    Entry& entry = entries_.emplace_back(Entry{std::move(event)});
    if (const auto* begin = std::get_if<trace::PhaseBegin>(&entry.event))
      entry.step = steps_[begin->track];
    return entry;
  }

  // Counts a decode step of the thread, for any request.
  void count_step(trace::TrackId thread) { ++steps_[thread]; }

  std::optional<trace::Event> take() {
    if (entries_.empty() || entries_.front().questions > 0) return std::nullopt;
    trace::Event event = std::move(entries_.front().event);
    entries_.pop_front();
    weight_ -= weight_of(event);
    return event;
  }

  bool is_empty() const { return entries_.empty(); }
  // The phase that holds up all the rest, if any does.
  Entry* first_in_doubt() {
    return !entries_.empty() && entries_.front().questions > 0 ? &entries_.front() : nullptr;
  }

  // The phase that holds up the rest, if it must be decided at once: its thread has run many steps
  // since, or tens of megabytes of events wait for it.
  Entry* overdue() {
    constexpr std::uint64_t kMaxStepsToSitOut = 8;
    constexpr std::size_t kMaxWeight = 1 << 18;
    Entry* first = first_in_doubt();
    const bool is_overdue =
        first != nullptr &&
        (weight_ > kMaxWeight || steps_[first->begin().track] > first->step + kMaxStepsToSitOut);
    return is_overdue ? first : nullptr;
  }

 private:
  static std::size_t weight_of(const trace::Event& event) {
    const auto* run = std::get_if<trace::GraphRun>(&event);
    return 1 + (run != nullptr ? run->durations.size() / 8 : 0);
  }

  std::deque<Entry> entries_;
  std::size_t weight_ = 0;
  std::map<trace::TrackId, std::uint64_t> steps_;
};

}  // namespace lmprof::analysis
