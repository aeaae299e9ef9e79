// Makes the classifier decide about a batch once the engine has fallen silent after it.
#include "live/growing_trace.h"

#include <utility>

namespace lmprof::live {

// The classifier may hold a batch back until it sees that thread's next one. This says whether the
// thread has been silent for so long that no next batch is about to come.
bool GrowingTrace::has_gone_quiet(Clock::time_point now) {
  constexpr std::chrono::minutes kLongestBatch{1};
  if (std::exchange(awaited_, classifier_.awaited()) != classifier_.awaited()) awaited_since_ = now;
  return awaited_ &&
         now - awaited_since_ >= (classifier_.is_evaluating() ? kLongestBatch : analysis::kTimeout);
}

std::optional<trace::Event> GrowingTrace::next(Clock::time_point now) {
  for (;; classifier_.stop_waiting()) {
    std::optional<trace::Event> event = classifier_.next_so_far();
    if (event || !has_gone_quiet(now)) return event;
  }
}

}  // namespace lmprof::live
