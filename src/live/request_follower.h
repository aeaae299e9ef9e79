// Reads a trace as it grows, and hands each request on once it has finished.
#pragma once

#include "analysis/running_requests.h"
#include "live/growing_trace.h"
#include "live/processes.h"

namespace lmprof::live {

class RequestFollower {
 public:
  // Gets what RunningRequests::take gives, if that has a request.
  using Receiver = std::function<void(analysis::Summary)>;

  // `device_processes` is as Processes takes it. Throws as trace::Reader does.
  RequestFollower(const std::filesystem::path& trace, const std::filesystem::path& device_processes,
                  Receiver receiver);

  void catch_up(Clock::time_point now = Clock::now());
  // For a trace that has stopped growing. If it lacks its end, the engine may have gone on, so the
  // requests that were under way stay unlisted.
  void finish(Clock::time_point now = Clock::now());

  const analysis::RunningRequests& requests() const { return requests_; }
  bool has_missed_events() const { return trace_.reader().damage().damaged_bytes > 0; }

 private:
  void add(trace::Event event, Clock::time_point now);
  void hand_on(analysis::RunningRequests::Outlook outlook, Clock::time_point now);

  GrowingTrace trace_;
  Processes processes_;
  Receiver receiver_;
  analysis::RunningRequests requests_{trace_.reader()};
  analysis::RunningAnalysis analysis_;
  std::size_t new_phases_ = 0;
  bool has_end_ = false;
};

}  // namespace lmprof::live
