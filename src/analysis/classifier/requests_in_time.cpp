// Tracks each process's batches and pauses, to find the idle gaps that separate requests.
#include "analysis/classifier/requests_in_time.h"

#include <algorithm>
#include <utility>

#include "analysis/phase_names.h"

namespace lmprof::analysis {
namespace {

// A gap is idle time if it lasts both kIdleNs and the time of kIdleTokens tokens. No engine waits
// so long between two batches of one request.
constexpr double kIdleNs = 500 * kNsPerMs;
constexpr double kIdleTokens = 3;
// The longest that the host may work between two chunks of a prompt, such as to copy logits or to
// save a checkpoint.
constexpr double kLongestHostWorkNs = 5000 * kNsPerMs;
constexpr std::size_t kMaxRemembered = 1 << 14;

}  // namespace

void RequestsInTime::add(const trace::Pause& pause) {
  constexpr std::size_t kMaxPauses = 64;
  std::deque<Interval>& pauses = processes_[pause.pid].pauses;
  pauses.push_back({static_cast<double>(pause.begin_ns), static_cast<double>(pause.end_ns)});
  if (pauses.size() > kMaxPauses) pauses.pop_front();
}

bool RequestsInTime::was_stopped(const Process& process, Interval time) {
  return std::ranges::any_of(process.pauses, [&](const Interval& pause) {
    return pause.begin < time.end && pause.end > time.begin;
  });
}

RequestsInTime::Gap RequestsInTime::begin(const trace::PhaseBegin& begin) {
  // Exceptions and crashes leave phases that never end.
  if (open_.size() >= kMaxRemembered) {
    open_.clear();
    evaluations_open_ = 0;
  }
  const double ns = reader_->to_ns(begin.track, begin.time);
  const bool evaluates = begin.detail != trace::PhaseDetail::kHostOnly;
  if (open_.try_emplace(begin.phase, OpenPhase{ns, evaluates}).second && evaluates)
    ++evaluations_open_;
  Process& process = process_of(begin.track);
  process.has_tokenized |= reader_->definitions()[begin.name] == kTokenize;
  if (!evaluates) return {};
  const bool has_tokenized = std::exchange(process.has_tokenized, false);
  const Interval gap{process.busy_until_ns.value_or(ns), ns};
  if (gap.length() < std::max(kIdleNs, kIdleTokens * process.ns_a_token) ||
      was_stopped(process, gap))
    return {};
  leads_ns_.erase(begin.track);
  return {true, has_tokenized || gap.length() >= kLongestHostWorkNs};
}

void RequestsInTime::lead_with(const trace::PhaseBegin& begin) {
  leads_ns_.try_emplace(begin.track, reader_->to_ns(begin.track, begin.time));
}

void RequestsInTime::place(trace::PhaseBegin& begin) {
  const auto lead = leads_ns_.extract(begin.track);
  const Process& process = process_of(begin.track);
  const double ns = reader_->to_ns(begin.track, begin.time);
  for (trace::SequenceTokens& part : begin.sequences) {
    const double since_ns = lead ? std::min(lead.mapped(), ns) : ns;
    const auto [last, is_new] = last_phase_ns_.try_emplace(part.request, since_ns);
    if (is_new) part.lead_ns = ns - since_ns;
    part.follows_pause = was_stopped(process, {last->second, ns});
    last->second = ns;
  }
  while (last_phase_ns_.size() > kMaxRemembered) last_phase_ns_.erase(last_phase_ns_.begin());
}

void RequestsInTime::end(trace::PhaseEnd& end) {
  const auto phase = open_.extract(end.phase);
  if (!phase) return;
  Process& process = process_of(end.track);
  const double ns = reader_->to_ns(end.track, end.time);
  end.was_stopped = was_stopped(process, {phase.mapped().begin_ns, ns});
  if (!phase.mapped().evaluates) return;
  --evaluations_open_;
  process.ns_a_token = end.tokens > 0 ? (ns - phase.mapped().begin_ns) / end.tokens : 0;
  process.busy_until_ns = std::max(ns, process.busy_until_ns.value_or(ns));
}

}  // namespace lmprof::analysis
