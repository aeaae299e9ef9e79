// A state machine that follows one sequence through prompts, answers and the verification of
// drafts. A "check" is a batch that verifies drafts.
#include "analysis/classifier/sequence.h"

#include <algorithm>

namespace lmprof::analysis {
namespace {

constexpr std::size_t kLongestDoubt = 64;  // in batches

bool is_given(const trace::SequenceTokens& part) {
  return part.input != trace::Input::kUnknown && part.input != trace::Input::kSampled;
}

bool follows_read(const trace::SequenceTokens& part) {
  return part.input == trace::Input::kGivenAfterRead;
}

}  // namespace

bool Sequence::continues(const trace::SequenceTokens& part) const {
  return state_.stage != Stage::kIdle &&
         (part.depth < 0 || state_.end < 0 || part.depth == state_.end ||
          state_.depths.follows_embeddings(part.depth));
}

bool Sequence::decodes_in_this_batch(const trace::SequenceTokens& part) const {
  return part.tokens == 1 && state_.was_sampled && continues(part);
}

// A program without a sampler reads the logits and gives a token of its choice. But it may also
// read them after each full batch of a prompt, and a benchmark reads none.
bool Sequence::is_in_doubt(const trace::SequenceTokens& part, const BatchFacts& around) const {
  return !around.stated && !around.program_samples && is_given(part) && part.tokens == 1 &&
         continues(part) && state_.has_logits && follows_read(part) == state_.was_full;
}

// A recurrent model can't drop rejected drafts. It goes back to a checkpoint, and checks the
// accepted ones again.
bool Sequence::repeats_check(const trace::PhaseBegin& batch,
                             const trace::SequenceTokens& part) const {
  return state_.stage == Stage::kAnswering && part.depth == state_.checked_at &&
         may_hold_drafts(batch, part);
}

// For an engine that shows neither its tokens nor its sampling.
TokenKind Sequence::kind_by_position(const trace::SequenceTokens& part) const {
  if (part.tokens > 1 || part.depth == 0 || part.outputs == 0) return TokenKind::kPrompt;
  if (part.depth < 0)
    return state_.stage == Stage::kIdle ? TokenKind::kUnknown : TokenKind::kGeneration;
  // A sequence that had no prompt is a beam, or a benchmark that made up its cache.
  return part.depth >= state_.prompt_end ? TokenKind::kGeneration : TokenKind::kPrompt;
}

TokenKind Sequence::kind_of(const trace::PhaseBegin& batch, const trace::SequenceTokens& part,
                            const BatchFacts& around) const {
  using enum TokenKind;
  if (around.stated) return *around.stated;
  if (batch.purpose == trace::Purpose::kWarmup) return kWarmUp;
  if (batch.purpose == trace::Purpose::kStep || repeats_check(batch, part)) return kGeneration;
  if (batch.purpose == trace::Purpose::kPrompt)
    return around.has_new_prompt && decodes_in_this_batch(part) ? kGeneration : kPrompt;
  if (part.input == trace::Input::kUnderWay)
    return (part.tokens == 1 && part.outputs != 0) || may_hold_drafts(batch, part) ? kGeneration
                                                                                   : kPrompt;
  if (part.input == trace::Input::kUnknown) return kind_by_position(part);
  if (part.input == trace::Input::kSampled) {
    // Without a cache, all that came before is evaluated again. Other tokens after the sampled one
    // are drafts, or else the next turn's prompt.
    const bool ends_with_it = std::int64_t{part.depth} + part.tokens == state_.end + 1;
    return part.tokens == 1 || ends_with_it || may_hold_drafts(batch, part) ? kGeneration : kPrompt;
  }
  if (is_in_doubt(part, around)) return state_.stage == Stage::kUndecided ? kUnknown : kPrompt;
  const bool is_own_choice = follows_read(part) && part.tokens == 1 && continues(part) &&
                             state_.has_logits && !state_.was_sampled &&
                             (!around.program_samples || state_.stage == Stage::kAnswering);
  return is_own_choice ? kGeneration : kPrompt;
}

void Sequence::ask(Question question, PartInPhase part) {
  question_ = question;
  waiting_.push_back(part);
  ++part.entry->questions;
}

bool Sequence::asks_about(const HeldEvents::Entry& phase) const {
  return std::ranges::find(waiting_, &phase, &PartInPhase::entry) != waiting_.end() ||
         (uncounted_ && uncounted_->entry == &phase);
}

void Sequence::close_question() {
  for (const PartInPhase part : std::exchange(waiting_, {})) --part.entry->questions;
  if (uncounted_) --std::exchange(uncounted_, std::nullopt)->entry->questions;
  question_ = Question::kNone;
}

void Sequence::begin_request() {
  state_.request = ++ledger_->requests;
  state_.stage = Stage::kPrompt;
  state_.checked_at = -1;
  state_.is_past_end = false;
}

void Sequence::turn_into_prompt(PartInPhase part) {
  begin_request();
  state_.prompt_end = state_.end;
  part.name(TokenKind::kPrompt, ledger_->names);
  part->request = state_.request;
  part->drafts = 0;
  part->is_past_end = false;
}

void Sequence::count_accepted() {
  trace::SequenceTokens& checked = *waiting_.front();
  const std::uint32_t news = state_.made_by_check - made_before_check_;
  checked.accepted = std::min(checked.drafts, std::max(news, 1U) - 1);
  // A prompt's own tokens all count, and so does what an engine made without saying how much.
  if (checked.phase == ledger_->names.prefill || samples_of_check_ == 0) return;
  checked.discarded = checked.tokens - std::min(checked.tokens, news);
}

void Sequence::decide_now() {
  if (question_ == Question::kIsWarmup) {
    waiting_.front().name(TokenKind::kWarmUp, ledger_->names);
    state_ = {};
  } else if (question_ == Question::kIsPrompt) {
    for (const PartInPhase part : waiting_) part.name(TokenKind::kUnknown, ledger_->names);
    state_.stage = Stage::kUndecided;
  } else if (question_ == Question::kHowManyAccepted) {
    // Unless it checks them again, the sequence goes on from its last token.
    if (state_.made_by_check > 0) state_.end = state_.checked_at + state_.made_by_check;
    count_accepted();
  }
  close_question();
}

void Sequence::look_ahead(const trace::PhaseBegin& batch, const trace::SequenceTokens& next,
                          const BatchFacts& around) {
  if (question_ == Question::kNone) return;
  if (question_ == Question::kHowManyAccepted && next.depth >= 0) return cut(next.depth);
  if (!continues(next)) return decide_now();
  const bool is_prompt = kind_of(batch, next, around) == TokenKind::kPrompt;
  if (question_ == Question::kIsPrompt) {
    if (is_in_doubt(next, around)) return waiting_.size() < kLongestDoubt ? void() : decide_now();
    if (!is_prompt && follows_read(*waiting_.back())) return decide_now();
  } else if (question_ == Question::kStartsNextTurn && is_prompt) {
    turn_into_prompt(waiting_.front());
  } else if (question_ == Question::kIsToken && is_prompt && next.depth >= 0) {
    waiting_.front()->discarded = waiting_.front()->tokens;
    state_.stage = Stage::kPrompt;
  } else if (question_ == Question::kHowManyAccepted) {
    count_accepted();
  }
  close_question();
}

void Sequence::add_prompt(PartInPhase part, const BatchFacts& around) {
  const bool is_doubted =
      part.entry->begin().purpose != trace::Purpose::kPrompt && is_in_doubt(*part, around);
  // A prompt that was cancelled leaves tokens from which the next one may go on.
  const bool goes_on = state_.stage == Stage::kPrompt && continues(*part) && !state_.is_copy &&
                       (around.keeps_name || !around.follows_new_request);
  if (part->input == trace::Input::kUnderWay) {
    state_.stage = Stage::kPrompt;
  } else if (!goes_on && !is_doubted) {
    begin_request();
  }
  if (!is_doubted)
    state_.prompt_end = part->depth >= 0 ? std::int64_t{part->depth} + part->tokens : -1;
  if (around.stated) return;
  if (is_doubted) {
    ask(Question::kIsPrompt, part);
  } else if (part->input == trace::Input::kSpecialTokens && around.is_first_batch) {
    ask(Question::kIsWarmup, part);
  } else if (part->outputs > 1 && part->outputs <= kMaxDrafts && part->depth >= 0) {
    ask(Question::kWherePromptEnds, part);
  }
}

void Sequence::add_generation(PartInPhase part, const BatchFacts& around) {
  const trace::PhaseBegin& batch = part.entry->begin();
  const bool is_repeat = repeats_check(batch, *part);
  if (state_.stage == Stage::kIdle) state_.request = around.request_beside;
  state_.stage = Stage::kAnswering;
  part->is_past_end = state_.is_past_end;
  made_before_check_ = is_repeat ? state_.made_by_check : 0;
  state_.made_by_check = made_before_check_;
  state_.checked_at = -1;
  if (part->tokens == 1) {
    if (part->input == trace::Input::kSampled && state_.was_sampled &&
        around.tokenizings != state_.tokenizings_at_sample)
      ask(Question::kStartsNextTurn, part);
  } else if (part->input == trace::Input::kSampled && part->depth < state_.end &&
             std::int64_t{part->depth} + part->tokens == state_.end + 1 &&
             !may_hold_drafts(batch, *part)) {
    part->discarded = part->tokens - 1;
  } else if (part->depth > 0 && around.program_samples) {
    // A phase that the program marked has no depth, and may hold a whole loop of decodes.
    state_.checked_at = part->depth;
    part->drafts = is_repeat ? 0 : part->tokens - 1;
    ask(Question::kHowManyAccepted, part);
  }
}

void Sequence::evaluate(PartInPhase part, const BatchFacts& around) {
  const TokenKind kind = kind_of(part.entry->begin(), *part, around);
  if (!around.keeps_name) part.name(kind, ledger_->names);
  const std::uint32_t request_before = state_.request;
  samples_of_check_ = 0;
  has_text_ended_ = false;
  if (kind == TokenKind::kPrompt) {
    add_prompt(part, around);
  } else if (kind == TokenKind::kGeneration) {
    add_generation(part, around);
  } else if (kind == TokenKind::kUnknown) {
    state_.stage = Stage::kUndecided;
  } else {
    state_ = {};
    return;
  }
  part->request = state_.request;
  state_.last_position = part->depth;
  state_.end = part->depth >= 0 ? std::int64_t{part->depth} + part->tokens : -1;
  state_.has_logits = part->outputs != 0;
  state_.was_full = around.is_full;
  state_.was_sampled = state_.is_copy = false;
  part->depth = state_.depths.advance(*part, state_.request == request_before);
}

// The tokens after the one that is sampled from are drafts.
void Sequence::find_end_of_prompt(const trace::SequenceTokens& sampled) {
  if (sampled.depth <= state_.last_position || sampled.depth >= state_.end) return close_question();
  trace::SequenceTokens& prompt = *waiting_.front();
  prompt.discarded = prompt.drafts = static_cast<std::uint32_t>(state_.end - sampled.depth);
  state_.prompt_end = sampled.depth;
  state_.checked_at = sampled.depth - 1;
  state_.made_by_check = made_before_check_ = 0;
  question_ = Question::kHowManyAccepted;
}

void Sequence::sample_from_drafts(PartInPhase part) {
  if (part->phase == trace::StringId{}) {
    if (uncounted_) --uncounted_->entry->questions;
    ++(uncounted_ = part)->entry->questions;
    return;
  }
  // Branches of a tree of drafts lie in other sequences, whose positions say little.
  part->depth = static_cast<std::int32_t>(
      std::min<std::int64_t>(state_.checked_at + ++samples_of_check_, INT32_MAX));
  if (samples_of_check_ <= made_before_check_ || has_text_ended_) {
    part->discarded = part->tokens;
  } else {
    ++state_.made_by_check;
  }
}

void Sequence::sample(PartInPhase part, std::uint64_t tokenizings) {
  if (question_ == Question::kWherePromptEnds) find_end_of_prompt(*part);
  const bool skips_drafts = question_ == Question::kHowManyAccepted && samples_of_check_ == 0 &&
                            waiting_.front()->input == trace::Input::kSampled &&
                            part->phase != trace::StringId{} && part->depth == state_.end;
  if (skips_drafts) turn_into_prompt(waiting_.front());
  if (question_ == Question::kHowManyAccepted && !skips_drafts) {
    sample_from_drafts(part);
  } else {
    close_question();
    if (part->phase == trace::StringId{}) {
      part->phase = ledger_->names.sampling;
      if (state_.stage == Stage::kPrompt) ask(Question::kIsToken, part);
    }
  }
  if (state_.stage != Stage::kIdle) state_.stage = Stage::kAnswering;
  state_.was_sampled = true;
  state_.tokenizings_at_sample = tokenizings;
  part->request = state_.request;
  part->depth = state_.depths.at(part->depth);
}

void Sequence::cut(std::int64_t position) {
  if (question_ != Question::kHowManyAccepted) {
    decide_now();
    state_.end = position;
    return;
  }
  // The accepted drafts stay, and each has given a token, as has the token before them.
  const std::int64_t kept = position - state_.checked_at;
  if (uncounted_ && kept > 0 &&
      kept <= std::min<std::int64_t>(waiting_.front()->tokens, kMaxDrafts)) {
    const PartInPhase first = *uncounted_;
    first->phase = ledger_->names.sampling;
    first->depth = state_.depths.at(state_.checked_at + 1);
    for (std::int64_t token = 2; token <= kept; ++token) {
      trace::SequenceTokens more = *first;
      more.depth = state_.depths.at(state_.checked_at + token);
      first.entry->begin().sequences.push_back(more);
    }
    state_.made_by_check = samples_of_check_ = static_cast<std::uint32_t>(kept);
  }
  decide_now();
}

void Sequence::restore(State state) {
  close_question();
  state_ = std::move(state);
}

}  // namespace lmprof::analysis
