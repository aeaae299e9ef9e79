// Keeps events in order while a verdict on one of them waits for what follows.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "trace/events.h"

namespace lmprof::analysis {

class HeldEvents {
 public:
  // Stays where it is until it is taken, which it is not while it has questions.
  struct Entry {
    trace::Event event;
    int questions = 0;
    trace::ContextId context = 0;  // whose sequences have the questions
    std::uint64_t step = 0;        // that its thread had come to

    trace::PhaseBegin& begin() { return std::get<trace::PhaseBegin>(event); }
  };

  Entry& add(trace::Event event) {
    weight_ += weight_of(event);
    Entry& entry = entries_.emplace_back(Entry{std::move(event)});
    if (const auto* begin = std::get_if<trace::PhaseBegin>(&entry.event))
      entry.step = steps_[begin->track];
    return entry;
  }

  // The thread has generated for some request.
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

  // That phase, if its thread has long gone on with others, or tens of megabytes wait for it.
  Entry* overdue() {
    constexpr std::uint64_t kMostStepsToSitOut = 8;
    constexpr std::size_t kMostWeight = 1 << 18;
    Entry* first = first_in_doubt();
    const bool is_overdue =
        first != nullptr &&
        (weight_ > kMostWeight || steps_[first->begin().track] > first->step + kMostStepsToSitOut);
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
