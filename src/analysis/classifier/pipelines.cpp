// Detects draft models and split models, by comparing what two contexts evaluate as a thread
// switches between them.
#include "analysis/classifier/pipelines.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "analysis/phase_names.h"

namespace lmprof::analysis {
namespace {

// A context that takes more steps in a row works for itself.
constexpr std::size_t kLongestTurn = 128;

bool has_input(const trace::PhaseBegin& batch, trace::Input input) {
  return std::ranges::find(batch.sequences, input, &trace::SequenceTokens::input) !=
         batch.sequences.end();
}

bool is_warming_up(const trace::PhaseBegin& batch) {
  return batch.purpose == trace::Purpose::kWarmup || has_input(batch, trace::Input::kSpecialTokens);
}

}  // namespace

// In older traces, batches already have names. Unlike the phases that a program marks itself, they
// have a position.
bool Pipelines::is_batch(const trace::PhaseBegin& begin) const {
  const std::string& name = (*defined_)[begin.name];
  const bool is_named_batch = (name == kPrefill || name == kDecode || name == kMixed) &&
                              !begin.sequences.empty() && begin.sequences.front().depth >= 0;
  return is_named_batch || is_unnamed_batch(begin);
}

bool Pipelines::checks_drafts(const trace::PhaseBegin& batch,
                              const trace::SequenceTokens& part) const {
  return may_hold_drafts(batch, part) || ((*defined_)[part.phase] == kDecode && part.tokens > 1);
}

void Pipelines::label(trace::PhaseBegin& begin, const Context& context) {
  if (context.serves == 0) return;
  if (context.role == trace::Role::kNone) {
    begin.context = context.serves;
  } else {
    begin.role = context.role;
    begin.serves = context.serves;
  }
}

void Pipelines::decide(Context& context, trace::Role role, trace::ContextId serves) {
  context.is_decided = true;
  if (serves == 0 && context.serves == 0 && context.repeats != 0 && !context.was_ever_sampled) {
    role = trace::Role::kDrafts;
    serves = context.repeats;
  }
  if (serves != 0) {
    context.role = role;
    context.serves = serves;
  }
  for (HeldEvents::Entry* entry : std::exchange(context.waiting, {})) {
    label(entry->begin(), context);
    --entry->questions;
  }
}

void Pipelines::weigh_evidence(const trace::PhaseBegin& batch, Context& own,
                               trace::ContextId other_id) {
  Context& other = contexts_[other_id];
  if (own.serves != 0 || other.serves != 0) return;
  const Turn& turn = other.turn;
  const auto checks_its_steps = [&](const trace::SequenceTokens& part) {
    // EAGLE's drafts lie one position back.
    const auto starts_here = [&](std::int64_t step) { return std::abs(step - part.depth) <= 1; };
    return checks_drafts(batch, part) && std::ranges::any_of(turn.steps, starts_here) &&
           (batch.sequences.size() > 1 || turn.end <= std::int64_t{part.depth} + part.tokens + 1);
  };
  const bool has_drafted = own.holds_tokens && turn.has_sampled &&
                           std::ranges::any_of(batch.sequences, checks_its_steps);
  if (has_drafted || (turn.borrowed_token && has_input(batch, trace::Input::kSampled)))
    return decide(other, trace::Role::kDrafts, batch.context);

  // Some exporters make one model for the prompt, and another for the steps after it.
  const trace::SequenceTokens& first = batch.sequences.front();
  const bool takes_over = !own.holds_tokens && other.holds_tokens && turn.steps.empty() &&
                          is_unnamed_batch(batch) && batch.purpose == trace::Purpose::kUnstated &&
                          first.input == trace::Input::kUnknown && first.tokens == 1 &&
                          first.depth > 0 && first.depth <= turn.end;
  if (takes_over) decide(own, trace::Role::kNone, other_id);
}

void Pipelines::add_batch(HeldEvents::Entry& entry) {
  const trace::PhaseBegin& batch = entry.begin();
  Context& own = contexts_[batch.context];
  Thread& thread = threads_[batch.track];
  if (thread.last != batch.context) {
    if (contexts_.contains(thread.last)) weigh_evidence(batch, own, thread.last);
    thread = {batch.context, thread.last};
    own.turn = {};
  }
  own.holds_tokens = true;
  const trace::SequenceTokens& first = batch.sequences.front();
  own.last_batch = {first.sequence, first.depth, first.tokens};
  own.turn.borrowed_token |= has_input(batch, trace::Input::kSampledElsewhere);
  for (const trace::SequenceTokens& part : batch.sequences) {
    own.turn.end = std::max(own.turn.end, std::int64_t{part.depth} + part.tokens);
    if (part.tokens == 1 && part.depth > 0 && own.turn.steps.size() < kLongestTurn)
      own.turn.steps.push_back(part.depth);
  }
  if (++own.turn.batches > kLongestTurn && !own.waiting.empty()) decide(own);

  const auto other = contexts_.find(thread.before_last);
  const bool may_serve = !own.is_decided && other != contexts_.end() &&
                         other->second.holds_tokens && other->second.serves == 0 &&
                         other->second.waiting.empty();
  if (may_serve) {
    ++entry.questions;
    own.waiting.push_back(&entry);
  } else if (first.tokens == 1 || first.input == trace::Input::kSampled) {
    own.is_decided = true;
    events_.count_step(batch.track);
  }
}

void Pipelines::add_sampling(const trace::PhaseBegin& sampling, Context& own) {
  own.turn.has_sampled = own.was_ever_sampled = true;
  const auto last = contexts_.find(threads_[sampling.track].last);
  if (last != contexts_.end() && last->first != sampling.context && own.serves == 0 &&
      !last->second.waiting.empty() && last->second.last_batch == own.last_batch) {
    last->second.repeats = sampling.context;
  }
}

void Pipelines::add_change(const trace::SequenceChange& change) {
  using enum trace::SequenceChange::Kind;
  const auto found = contexts_.find(change.context);
  if (found == contexts_.end() || (change.kind != kFreed && change.kind != kRemoved)) return;
  if (change.sequence < 0) found->second.holds_tokens = false;
  if (change.kind != kFreed) return;
  decide(found->second);
  contexts_.erase(found);
}

void Pipelines::add(trace::Event event) {
  HeldEvents::Entry& entry = events_.add(std::move(event));
  if (const auto* change = std::get_if<trace::SequenceChange>(&entry.event)) add_change(*change);
  auto* begin = std::get_if<trace::PhaseBegin>(&entry.event);
  if (begin == nullptr || begin->context == 0) return;
  if (begin->serves != 0) {
    if (begin->serves != begin->context)
      decide(contexts_[begin->context], begin->role, begin->serves);
    return;
  }
  const bool evaluates = is_batch(*begin);
  if (evaluates && is_warming_up(*begin)) return;
  if (evaluates) add_batch(entry);
  const auto found = contexts_.find(begin->context);
  if (found == contexts_.end()) return;
  Context& context = found->second;
  if (!evaluates) {
    if (!begin->sequences.empty()) add_sampling(*begin, context);
    if (!context.waiting.empty()) {
      ++entry.questions;
      context.waiting.push_back(&entry);
    }
  }
  label(*begin, context);
}

}  // namespace lmprof::analysis
