// Builds the list of phases from their begin and end events, with each one's outcome, segment and
// token number.
#include "analysis/phases/phase_log.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace lmprof::analysis {
namespace {

// Takes a sampling phase's tokens from the classifier. The probe can't tell how many drafts were
// accepted.
void count_samples(Phase& sampling) {
  if (sampling.tokens == 0 || sampling.sequences.empty()) return;
  sampling.tokens = 0;
  for (const trace::SequenceTokens& part : sampling.sequences) {
    sampling.tokens += part.tokens;
    sampling.tokens_unknown |= part.phase == trace::StringId{};
  }
}

}  // namespace

std::optional<double> Phase::mean_depth() const {
  double sum = 0;
  double count = 0;
  for (const trace::SequenceTokens& part : sequences) {
    if (part.depth < 0) return std::nullopt;
    sum += part.tokens * (part.depth + (part.tokens + 1.0) / 2);
    count += part.tokens;
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

void Phase::set_split(const TimeSplit& split) {
  is_unobserved = split.unobserved_ms > 0;
  if (parts) {
    *parts = split;
  } else if (split != undivided()) {
    parts = Boxed(split);
  }
}

double Phase::share_of(const trace::SequenceTokens& part) const {
  if (sequences.size() == 1 && is_auxiliary) return 1;
  return part.tokens /
         std::max<double>({1, static_cast<double>(tokens), static_cast<double>(part.tokens)});
}

std::string label_of(const Phase& phase, const trace::Definitions& defined) {
  const std::string& name = defined[phase.name];
  if (phase.outcome == Outcome::kFinished) return name;
  if (phase.outcome == Outcome::kPaused) return name + "-paused";
  return name + (phase.outcome == Outcome::kFailed ? "-failed" : "-unfinished");
}

bool is_in_range(const Phase& phase, const Filter& filter) {
  const auto is_its_own = [&](const trace::SequenceTokens& part) {
    return part.request == filter.request || part.request == 0;
  };
  if (filter.request && !phase.sequences.empty() &&
      std::ranges::none_of(phase.sequences, is_its_own))
    return false;
  return filter.has_in_range(phase.segment, phase.origin());
}

// Takes the time of a phase that has just ended out of the open phases that enclose it.
void PhaseLog::pause_enclosing_phases(const Phase& inner) {
  const auto open = open_enclosures_.find(inner.track);
  if (open == open_enclosures_.end()) return;
  std::erase(open->second, inner.id);
  for (const trace::PhaseId id : open->second) {
    Phase* outer = find(id);
    if (outer == nullptr || outer->called_ns > inner.called_ns) continue;
    outer->paused_ns += inner.time.length() - inner.paused_ns;
    outer->time.end = std::max(outer->time.end, inner.time.end);
  }
  if (open->second.empty()) open_enclosures_.erase(open);
}

// A token is made when it is sampled. In a program that never samples, a decode makes one.
std::int64_t PhaseLog::number_token(const Phase& phase, SegmentState& segment) const {
  const trace::Definitions& defined = reader_->definitions();
  const std::string& name = defined[phase.name];
  if (phase.is_auxiliary) return segment.tokens_made;
  if (name == kSampling) {
    segment.samples = true;
    const std::int64_t made =
        phase.sequences.empty()
            ? 1
            : std::ranges::count(phase.sequences, 0U, &trace::SequenceTokens::discarded);
    return std::exchange(segment.tokens_made, segment.tokens_made + made);
  }
  if (name == kDetokenize) return segment.tokens_made - 1;
  if (name != kPrefill && name != kDecode && name != kMixed) return -1;
  if (segment.samples) return segment.tokens_made;
  const auto decoded = std::count_if(
      phase.sequences.begin(), phase.sequences.end(),
      [&](const trace::SequenceTokens& part) { return defined[part.phase] == kDecode; });
  segment.tokens_made += std::exchange(segment.decoded_not_sampled, decoded);
  return segment.tokens_made;
}

// Untouched steps are those whose ops the probe didn't time. Its first stretches of them double in
// length, so each is a round of its own. Later stretches are equally long, and share the last
// round.
void PhaseLog::number_round(Phase& step) {
  constexpr std::uint8_t kGrowingStretches = 16;
  if (!step.is_evaluation() || (rounds_.empty() && !step.untouched)) return;
  Rounds& rounds = rounds_[{step.context, step.name, step.tokens}];
  const bool was_untouched = std::exchange(rounds.is_untouched, step.untouched);
  if (was_untouched && !step.untouched && rounds.count < kGrowingStretches) ++rounds.count;
  step.round = rounds.count;
}

bool PhaseLog::begin(const trace::PhaseBegin& begin) {
  if (begin.phase == 0) return false;
  const std::optional<std::size_t> place = places_.find(begin.phase);
  const bool is_new = !place;
  if (is_new) places_.add(begin.phase);
  Phase& phase = place ? phases_[*place] : phases_.add({});
  if (phase.has_end) return false;
  // A phase that has its token number can change in one way only: it may turn out to have sampled
  // fewer sequences, or none.
  if (phase.token >= 0) {
    SegmentState& segment = segments_[phase.context];
    const bool was_last_token = reader_->definitions()[phase.name] == kSampling &&
                                !phase.sequences.empty() && phase.token + 1 == segment.tokens_made;
    if (was_last_token && begin.sequences.empty()) --segment.tokens_made;
    phase.sequences = PhaseParts(begin.sequences);
    return false;
  }
  const double time = reader_->to_ns(begin.track, begin.time);
  phase = {.id = begin.phase,
           .name = begin.name,
           .track = is_new ? begin.track : phase.track,  // another thread may be ending it
           .context = begin.context,
           .detail = phase.is_thinned && begin.detail != trace::PhaseDetail::kHostOnly
                         ? trace::PhaseDetail::kKernelsLeftOut
                         : begin.detail,
           .encloses = is_new ? begin.encloses : phase.encloses,
           .untouched = is_new ? begin.untouched : phase.untouched,
           .is_thinned = is_new ? begin.thinned : phase.is_thinned,
           .is_auxiliary = begin.serves != 0,
           .called_ns = time,
           .time = {time, time},
           .paused_ns = phase.paused_ns,
           .sequences = PhaseParts(begin.sequences)};
  if (is_new && begin.encloses) {
    constexpr std::size_t kDeepest = 64;  // beyond this, the oldest must have lost their ends
    std::vector<trace::PhaseId>& open = open_enclosures_[phase.track];
    if (open.size() == kDeepest) open.erase(open.begin());
    open.push_back(phase.id);
  }
  if (begin.context == 0) return is_new;
  SegmentState& segment = segments_[begin.context];
  if (segment.number == 0) {
    segment_contexts_.push_back(begin.context);
    segment.number = ++segment_count_;
  }
  phase.segment = segment.number;
  phase.token = number_token(phase, segment);
  return is_new;
}

bool PhaseLog::end(const trace::PhaseEnd& end) {
  Phase* phase = find(end.phase);
  if (phase == nullptr || phase->outcome != Outcome::kUnfinished) return false;
  phase->has_end = true;
  phase->outcome = end.failed        ? Outcome::kFailed
                   : end.was_stopped ? Outcome::kPaused
                                     : Outcome::kFinished;
  phase->time.end = std::max(phase->time.begin, reader_->to_ns(end.track, end.time));
  if (end.paused != 0)
    phase->paused_ns += phase->time.end - reader_->to_ns(end.track, end.time - end.paused);
  phase->paused_ns = std::clamp(phase->paused_ns, 0.0, phase->time.length());
  pause_enclosing_phases(*phase);
  if (phase->outcome == Outcome::kFinished) {
    phase->tokens = end.tokens;
    phase->padding = end.padding;
    phase->tokens_unknown = end.tokens_unknown;
    if (reader_->definitions()[phase->name] == kSampling) count_samples(*phase);
  }
  phase->calls = std::max(end.calls, 1U);
  number_round(*phase);
  return true;
}

void PhaseLog::restore(Phase phase) {
  places_.add(phase.id);
  phases_.add(std::move(phase));
}

const Phase* PhaseLog::find(trace::PhaseId id) const {
  const std::optional<std::size_t> place = places_.find(id);
  return place ? &phases_[*place] : nullptr;
}

std::vector<trace::PhaseId> PhaseLog::forget_old_phases(std::size_t kept) {
  std::vector<trace::PhaseId> forgotten;
  if (phases_.size() < 2 * kept) return forgotten;
  std::vector<bool> is_old(phases_.size());
  std::size_t settled = 0;
  std::size_t open = 0;
  for (std::size_t place = phases_.size(); place-- > 0;) {
    const Phase& phase = phases_[place];
    is_old[place] = phase.is_settled ? ++settled > kept : !phase.has_end && ++open > kept;
  }
  Phases all = std::exchange(phases_, {});
  places_ = {};
  std::set<trace::ContextId> contexts;
  for (std::size_t place = 0; place < all.size(); ++place) {
    Phase& phase = all[place];
    if (is_old[place]) {
      forgotten.push_back(phase.id);
      continue;
    }
    contexts.insert(phase.context);
    restore(std::move(phase));
  }
  // Some programs make a new context for each request.
  if (segments_.size() > kept) {
    std::erase_if(segments_, [&](const auto& entry) { return !contexts.contains(entry.first); });
    std::erase_if(rounds_,
                  [&](const auto& entry) { return !contexts.contains(std::get<0>(entry.first)); });
    segment_contexts_.clear();
  }
  return forgotten;
}

void PhaseLog::fail_abandoned_phases() {
  std::map<trace::TrackId, Phase*> last_phases;
  for (Phase& phase : phases_) {
    Phase* last = std::exchange(last_phases[phase.track], &phase);
    if (last != nullptr && last->outcome == Outcome::kUnfinished && !last->encloses)
      last->outcome = Outcome::kFailed;
  }
}

void PhaseLog::assign_remaining_segments() {
  bool lacks_one = false;
  const auto assign = [&](const auto& begin, const auto& end) {
    std::map<std::int32_t, int> nearest_by_process;
    std::for_each(begin, end, [&](Phase& phase) {
      int& nearest = nearest_by_process[reader_->definitions()[phase.track].pid];
      if (phase.context != 0) nearest = phase.segment;
      if (phase.segment == 0) phase.segment = nearest;
      lacks_one |= phase.segment == 0;
    });
  };
  assign(std::reverse_iterator(phases_.end()), std::reverse_iterator(phases_.begin()));
  if (lacks_one) assign(phases_.begin(), phases_.end());
}

}  // namespace lmprof::analysis
