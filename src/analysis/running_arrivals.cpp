// Keeps a queue of tokenized prompts for each length, and pairs requests with it as it runs empty.
#include "analysis/running_arrivals.h"

#include <algorithm>

namespace lmprof::analysis {

void RunningArrivals::add_tokenizing(const Phase& phase) {
  constexpr std::size_t kMaxWaiting = 1 << 16;
  const double ms = phase.time.end / kNsPerMs;
  // The probe may hold a phase's end back. If its request has gone without it, the next one must
  // not take it.
  if (evaluators_.contains(phase.track) || ms < decided_until_ms_) return;
  has_overflowed_ = count_ >= kMaxWaiting;
  if (has_overflowed_) return;
  std::deque<Arrival>& alike = waiting_[phase.tokens];
  alike.insert(std::ranges::upper_bound(alike, ms, {}, &Arrival::ms), {ms, phase.track});
  ++count_;
}

void RunningArrivals::add_evaluator(trace::TrackId track) {
  if (!evaluators_.insert(track).second) return;
  for (auto& [length, alike] : waiting_)
    count_ -= std::erase_if(alike, [&](const Arrival& each) { return each.track == track; });
}

void RunningArrivals::decide_alike(std::span<Prompt* const> prompts,
                                   std::deque<Arrival>& arrivals) {
  std::size_t first = 0;  // of those that are undecided
  for (std::size_t last = 0; last < prompts.size(); ++last) {
    const std::size_t begun = last + 1 - first;
    const std::size_t arrived =
        std::ranges::upper_bound(arrivals, prompts[last]->begin_ms, {}, &Arrival::ms) -
        arrivals.begin();
    if (arrived > begun && !has_overflowed_) continue;
    for (std::size_t place = 0; place < begun; ++place) {
      Prompt& prompt = *prompts[first + place];
      prompt.is_decided = true;
      if (arrived == begun && !has_overflowed_) prompt.arrival_ms = arrivals[place].ms;
    }
    arrivals.erase(arrivals.begin(), arrivals.begin() + static_cast<std::ptrdiff_t>(arrived));
    first = last + 1;
  }
  // The surplus stays, so that later prompts are in doubt as well.
  for (; first < prompts.size() && !prompts[first]->can_wait; ++first) {
    prompts[first]->is_decided = true;
    arrivals.pop_front();
  }
}

void RunningArrivals::decide(std::span<Prompt* const> prompts) {
  std::map<std::uint64_t, std::vector<Prompt*>> by_length;
  for (Prompt* prompt : prompts) by_length[prompt->tokens].push_back(prompt);
  for (const auto& [length, alike] : by_length) {
    std::deque<Arrival>& arrivals = waiting_[length];
    count_ -= arrivals.size();
    decide_alike(alike, arrivals);
    count_ += arrivals.size();
    if (arrivals.empty()) waiting_.erase(length);
  }
  for (const Prompt* prompt : prompts) {
    if (prompt->is_decided) decided_until_ms_ = std::max(decided_until_ms_, prompt->begin_ms);
  }
}

}  // namespace lmprof::analysis
