// Pairs device work with the host call that launched it, and notices work that never reports back.
#pragma once

#include <deque>
#include <optional>
#include <unordered_map>
#include <vector>

#include "trace/events.h"

namespace lmprof::analysis {

struct Launched {
  std::optional<double> ns;  // the launch's time; empty while only its work has been seen
  trace::PhaseId phase = 0;
  std::int64_t unanswered = 0;  // operations that it announced, and that have not been seen
};

class LaunchLog {
 public:
  void add(const trace::Launch& launch, double ns);
  // Counts operations as accounted for, and gives the time of their launch.
  std::optional<double> answer(trace::LaunchId id, std::uint32_t operations);
  std::vector<Launched> unanswered() const;

  void add_wait(double end_ns);
  // The best guess at when work ended whose own times are missing.
  std::optional<double> first_wait_end_after(double launched_ns) const;

 private:
  Launched& entry(trace::LaunchId id);

  std::unordered_map<trace::LaunchId, Launched> launches_;
  std::deque<trace::LaunchId> recent_;
  std::deque<double> wait_ends_ns_;
};

}  // namespace lmprof::analysis
