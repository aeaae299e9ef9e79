// Counts the outstanding operations of each GPU launch, and forgets old launches that have none.
#include "analysis/phases/launch_log.h"

#include <algorithm>

namespace lmprof::analysis {
namespace {

// A launch may have more operations than it announced, so the newest launches are kept even when
// all of their operations have been seen.
constexpr std::size_t kRecentLaunches = 1 << 16;

}  // namespace

Launched& LaunchLog::entry(trace::LaunchId id) {
  if (const auto found = launches_.find(id); found != launches_.end()) return found->second;
  if (recent_.size() == kRecentLaunches) {
    const auto oldest = launches_.find(recent_.front());
    if (oldest != launches_.end() && oldest->second.unanswered <= 0) launches_.erase(oldest);
    recent_.pop_front();
  }
  recent_.push_back(id);
  return launches_[id];
}

void LaunchLog::add(const trace::Launch& launch, double ns) {
  if (launch.launch == 0) return;
  Launched& launched = entry(launch.launch);
  launched.ns = ns;
  launched.phase = launch.phase;
  launched.unanswered += launch.operations;
}

std::optional<double> LaunchLog::answer(trace::LaunchId id, std::uint32_t operations) {
  if (id == 0) return std::nullopt;
  Launched& launched = entry(id);
  launched.unanswered -= operations;
  const std::optional<double> ns = launched.ns;
  // A launch that was still unanswered when it left `recent_` can only be removed here.
  if (launched.unanswered == 0 && launches_.size() > 2 * kRecentLaunches) launches_.erase(id);
  return ns;
}

void LaunchLog::add_wait(double end_ns) {
  if (wait_ends_ns_.size() == kRecentLaunches) wait_ends_ns_.pop_front();
  if (wait_ends_ns_.empty() || end_ns > wait_ends_ns_.back()) wait_ends_ns_.push_back(end_ns);
}

std::optional<double> LaunchLog::first_wait_end_after(double launched_ns) const {
  const auto found = std::upper_bound(wait_ends_ns_.begin(), wait_ends_ns_.end(), launched_ns);
  const bool may_be_forgotten =
      found == wait_ends_ns_.begin() && wait_ends_ns_.size() == kRecentLaunches;
  return found != wait_ends_ns_.end() && !may_be_forgotten ? std::optional(*found) : std::nullopt;
}

std::vector<Launched> LaunchLog::unanswered() const {
  std::vector<Launched> found;
  for (const auto& [id, launched] : launches_) {
    if (launched.unanswered > 0) found.push_back(launched);
  }
  return found;
}

}  // namespace lmprof::analysis
