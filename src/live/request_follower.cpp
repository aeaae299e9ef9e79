// Feeds a growing trace's settled phases to RunningRequests, and tells it what is still to come.
#include "live/request_follower.h"

#include <utility>

namespace lmprof::live {

RequestFollower::RequestFollower(const std::filesystem::path& trace,
                                 const std::filesystem::path& device_processes, Receiver receiver)
    : trace_(trace),
      processes_(device_processes),
      receiver_(std::move(receiver)),
      analysis_(trace_.reader(), [this](const analysis::Phase& phase, Clock::time_point now) {
        requests_.add(phase, now);
        ++new_phases_;
      }) {}

void RequestFollower::add(trace::Event event, Clock::time_point now) {
  constexpr std::size_t kMostPhasesAtOnce = 1 << 14;
  has_end_ |= std::holds_alternative<trace::RecordingEnd>(event);
  requests_.notice(event);
  analysis_.add(std::move(event), now);
  if (new_phases_ >= kMostPhasesAtOnce) hand_on({}, now);
}

void RequestFollower::hand_on(analysis::RunningRequests::Outlook outlook, Clock::time_point now) {
  new_phases_ = 0;
  outlook.is_alive = [this](std::int32_t pid) { return processes_.is_alive(pid); };
  std::vector<const analysis::Phase*> coming = analysis_.waiting_phases();
  outlook.is_caught_up &= coming.empty();
  for (const analysis::Phase* phase : analysis_.running_phases()) coming.push_back(phase);
  for (const analysis::Phase* phase : coming) {
    const std::int32_t pid = trace_.reader().definitions()[phase->track].pid;
    if ((phase->is_evaluation() || !phase->sequences.empty()) &&
        (phase->has_end || outlook.is_alive(pid)))
      outlook.busy.insert(pid);
  }
  analysis::Summary finished = requests_.take(outlook, now);
  if (!finished.requests.empty()) receiver_(std::move(finished));
}

void RequestFollower::catch_up(Clock::time_point now) {
  while (std::optional<trace::Event> event = trace_.next(now)) add(std::move(*event), now);
  processes_.update();
  analysis_.update(now);
  hand_on({.is_caught_up = !trace_.holds_events()}, now);
}

void RequestFollower::finish(Clock::time_point now) {
  while (std::optional<trace::Event> event = trace_.next_to_the_end()) add(std::move(*event), now);
  analysis_.finish(now);
  hand_on({.is_caught_up = true, .has_ended = has_end_}, now);
}

}  // namespace lmprof::live
