// Follows each sequence's request and token through the batches and samplings that work on it.
#include "record/flight/slow_watch.h"

#include <algorithm>

#include "record/common/probe_clock.h"

namespace lmprof::record {
namespace {

// Beyond this, phases have lost their ends, or an engine gives each request a new sequence.
constexpr std::size_t kMaxFollowed = 4096;

}  // namespace

void SlowWatch::add(const trace::Event& event) {
  if (const auto* begin = std::get_if<trace::PhaseBegin>(&event)) return open(*begin);
  if (const auto* end = std::get_if<trace::PhaseEnd>(&event)) return close(*end);
  const auto* snapshot = std::get_if<trace::ClockSnapshot>(&event);
  if (snapshot == nullptr || snapshot->clock != kProbeClockId) return;
  // Two snapshots are exact enough, and all of them would pile up.
  if (!first_snapshot_) first_snapshot_ = *snapshot;
  clocks_ = {};
  clocks_.add(*first_snapshot_);
  clocks_.add(*snapshot);
}

void SlowWatch::open(const trace::PhaseBegin& begin) {
  const bool is_sampling = (*defined_)[begin.name] == "sampling";
  if ((begin.detail == trace::PhaseDetail::kHostOnly && !is_sampling) || begin.serves != 0 ||
      begin.purpose == trace::Purpose::kWarmup)
    return;
  if (open_.size() == kMaxFollowed) open_.erase(open_.begin());
  OpenPhase& phase = open_[begin.phase];
  phase = {begin, clocks_.to_ns((*defined_)[begin.track].clock, begin.time), is_sampling};
  if (begin.sequences.empty()) phase.begin.sequences.push_back({.sequence = -1});
}

// Whether the part is of an answer, and not of a prompt.
bool SlowWatch::is_step(const OpenPhase& phase, const trace::SequenceTokens& part,
                        std::int64_t next_depth) const {
  const trace::Purpose purpose = phase.begin.purpose;
  const std::string& name =
      (*defined_)[part.phase != trace::StringId{} ? part.phase : phase.begin.name];
  if (name == "decode" || purpose == trace::Purpose::kStep) return true;
  if (name == "prefill" || purpose != trace::Purpose::kUnstated) return false;
  if (part.input != trace::Input::kSampled)
    return part.tokens == 1 && part.depth > 0 && (part.depth == next_depth || next_depth < 0);
  // It may check drafts, or evaluate everything again for lack of a cache.
  return part.tokens == 1 || std::cmp_equal(part.outputs, part.tokens) ||
         std::int64_t{part.depth} + part.tokens == next_depth + 1;
}

// The request that the part works on, as it stands while the phase runs.
SlowWatch::Request SlowWatch::request_in(const OpenPhase& phase,
                                         const trace::SequenceTokens& part) const {
  const Request fresh{phase.begin_ns, phase.begin_ns};
  const auto known = requests_.find({phase.begin.context, part.sequence});
  Request request = known != requests_.end() ? known->second : fresh;
  if (phase.is_sampling) return request;
  if (is_step(phase, part, request.next_depth)) {
    request.is_answering = true;
    return request;
  }
  const bool goes_on = !request.is_answering && part.depth > 0 && part.depth == request.next_depth;
  return goes_on ? request : fresh;
}

void SlowWatch::check(const OpenPhase& phase, double end_ns) {
  const auto check_one = [&](double begin_ns, std::uint64_t limit_ns) {
    if (end_ns - begin_ns > static_cast<double>(limit_ns))
      slow_since_ns_ = std::min(begin_ns, slow_since_ns_.value_or(begin_ns));
  };
  for (const trace::SequenceTokens& part : phase.begin.sequences) {
    const Request request = request_in(phase, part);
    check_one(request.begin_ns, limits_.request_ns);
    if (request.is_answering) {
      check_one(request.token_begin_ns, limits_.token_ns);
    } else {
      check_one(request.begin_ns, limits_.first_token_ns);
    }
  }
}

void SlowWatch::close(const trace::PhaseEnd& end) {
  const auto entry = open_.extract(end.phase);
  if (!entry) return;
  const OpenPhase& phase = entry.mapped();
  const double end_ns = clocks_.to_ns((*defined_)[end.track].clock, end.time);
  check(phase, end_ns);
  if (requests_.size() > kMaxFollowed) requests_.clear();
  for (const trace::SequenceTokens& part : phase.begin.sequences) {
    const SequenceId id{phase.begin.context, part.sequence};
    // Without its batches, nothing would tell where one request ends and the next begins.
    if (phase.is_sampling && !requests_.contains(id)) continue;
    Request request = request_in(phase, part);
    if (phase.is_sampling || !request.samples) request.token_begin_ns = end_ns;
    if (phase.is_sampling) {
      request.is_answering = request.samples = true;
    } else {
      request.next_depth = part.depth >= 0 ? std::int64_t{part.depth} + part.tokens : -1;
    }
    requests_[id] = request;
  }
}

// A phase that hangs for longer than detail is kept must be saved before it ends.
std::optional<double> SlowWatch::take_slow_since_ns(double now_ns) {
  constexpr double kLongestPhaseNs = 600e9;  // by then, its process was most likely killed
  std::erase_if(
      open_, [&](const auto& entry) { return now_ns - entry.second.begin_ns > kLongestPhaseNs; });
  // The end of a phase is written up to a round late.
  constexpr double kLateNs = 0.3e9;
  for (const auto& [id, phase] : open_) {
    if (now_ns - kLateNs > phase.begin_ns) check(phase, now_ns - kLateNs);
  }
  return std::exchange(slow_since_ns_, std::nullopt);
}

}  // namespace lmprof::record
