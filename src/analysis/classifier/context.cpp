// Hands each part of a batch to its Sequence, and follows the engine's copies, cuts and removals of
// sequences.
#include "analysis/classifier/context.h"

#include <algorithm>

#include "analysis/phase_names.h"
#include "engines/all.h"
#include "facts/facts.h"

namespace lmprof::analysis {

ContextSequences::Slot& ContextSequences::slot_of(std::int32_t sequence) {
  return slots_.try_emplace(sequence, Slot{.sequence = Sequence(*ledger_), .last_batch = batches_})
      .first->second;
}

// Some engines give each request a new sequence, so old ones must be dropped. No engine runs more
// than kMaxSequences at once.
void ContextSequences::forget_oldest() {
  constexpr std::size_t kMaxSlots = 2 * kMaxSequences;
  if (slots_.size() < kMaxSlots) return;
  std::vector<std::pair<std::uint64_t, std::int32_t>> by_age;
  by_age.reserve(slots_.size());
  for (const auto& [number, slot] : slots_) by_age.emplace_back(slot.last_batch, number);
  std::ranges::sort(by_age);
  by_age.resize(by_age.size() - kMaxSequences);
  for (const auto& [last_batch, number] : by_age)
    slots_.extract(number).mapped().sequence.decide_now();
}

void ContextSequences::add(const trace::Property& property) {
  const std::string& key = (*defined_)[property.key];
  if (key == facts::kBatchSize) batch_size_ = property.number;
  if (key == facts::kSequences) unnamed_.set_parallel(property.number);
  const std::string& text = (*defined_)[property.text];
  if (benchmark_) {
    benchmark_->add(key, text, property.number);
  } else if (const auto make = engines::named(text).make_benchmark_plan;
             key == facts::kEngine && make != nullptr) {
    benchmark_ = make();
  }
}

bool ContextSequences::begins_test(std::int32_t process, engines::BenchmarkPlan::Turns& turns) {
  const bool is_new = benchmark_ && benchmark_->begin_batch(process, turns);
  test_ += is_new ? 1 : 0;
  return is_new;
}

void ContextSequences::copy(std::int32_t from, std::int32_t to) {
  if (from == to) return;
  forget_oldest();
  Slot& source = slot_of(from);
  // The branch that was accepted becomes the trunk.
  if (source.is_branch && source.copy_of == to) return;
  Slot& target = slot_of(to);
  target.sequence.decide_now();
  Sequence::State state = source.sequence.state();
  state.is_copy = true;
  target.sequence.restore(std::move(state));
  target.copy_of = source.is_branch ? source.copy_of : from;
  target.is_branch = false;
}

void ContextSequences::add(const trace::SequenceChange& change) {
  using enum trace::SequenceChange::Kind;
  const bool is_of_all = change.sequence < 0 || change.kind == kFreed;
  if (change.kind == kCopied) return copy(change.number, change.sequence);
  if (change.kind == kShifted && is_of_all) unnamed_.shift(change.number);
  if (change.kind == kRemoved && is_of_all && benchmark_) benchmark_->on_memory_cleared();
  const auto [first, last] =
      is_of_all ? std::pair(slots_.begin(), slots_.end()) : slots_.equal_range(change.sequence);
  const bool removes = change.kind == kRemoved || change.kind == kFreed;
  for (auto slot = first; slot != last; ++slot) {
    Sequence& sequence = slot->second.sequence;
    if (removes) sequence.decide_now();
    if (change.kind == kCut) sequence.cut(change.number);
    if (change.kind == kShifted) sequence.shift();
    if (change.kind == kTextEnded) sequence.end_text();
  }
  if (removes) slots_.erase(first, last);
}

std::optional<TokenKind> ContextSequences::stated_kind(const trace::PhaseBegin& batch,
                                                       const trace::SequenceTokens& part) const {
  if (part.phase == trace::StringId{})
    return benchmark_ ? benchmark_->kind_of(batch, part) : std::nullopt;
  const std::string& name = (*defined_)[part.phase];
  return name == kPrefill  ? TokenKind::kPrompt
         : name == kDecode ? TokenKind::kGeneration
                           : TokenKind::kWarmUp;  // stands for any work outside requests
}

// A tree of drafts has a sequence for each branch, copied from the one that it grows on.
bool ContextSequences::add_as_branch(PartInPhase part,
                                     const std::map<std::int32_t, PartInPhase>& generating) {
  Slot& slot = slot_of(part->sequence);
  const auto trunk = slot.copy_of ? generating.find(*slot.copy_of) : generating.end();
  slot.is_branch = trunk != generating.end() && part->input != trace::Input::kSampled &&
                   has_sampled_ && part->depth > trunk->second->depth &&
                   slot.sequence.state().request == trunk->second->request;
  if (!slot.is_branch) {
    slot.copy_of.reset();
    return false;
  }
  part.name(TokenKind::kGeneration, ledger_->names);
  part->request = trunk->second->request;
  part->discarded = part->drafts = part->tokens;
  return true;
}

ContextSequences::StatesBefore ContextSequences::evaluate(HeldEvents::Entry& batch,
                                                          BatchFacts around) {
  trace::PhaseBegin& begin = batch.begin();
  std::vector<trace::SequenceTokens>& parts = begin.sequences;
  ++batches_;
  forget_oldest();
  around.keeps_name = !is_unnamed_batch(begin);
  if (!around.keeps_name && parts.front().sequence < 0)
    unnamed_.follow(parts, around.follows_idle_time);
  std::int64_t tokens = 0;
  for (const trace::SequenceTokens& part : parts) {
    tokens += part.tokens;
    around.has_new_prompt |= !slot_of(part.sequence).sequence.decodes_in_this_batch(part);
  }
  around.program_samples = has_sampled_;
  around.is_first_batch = !has_evaluated_;
  around.is_full = batch_size_ > 0 && tokens >= batch_size_;

  StatesBefore before;
  std::map<std::int32_t, PartInPhase> generating;
  std::map<std::int32_t, std::uint32_t> requests_by_position;
  bool is_warmup = true;
  for (PartInPhase part{&batch}; part.place < parts.size(); ++part.place) {
    Slot& slot = slot_of(part->sequence);
    slot.last_batch = batches_;
    if (!around.keeps_name && add_as_branch(part, generating)) continue;
    const std::int32_t position = part->depth;
    around.stated = stated_kind(begin, *part);
    around.request_beside = position >= 0 ? requests_by_position[position] : 0;
    slot.sequence.look_ahead(begin, *part, around);
    before.emplace_back(part->sequence, slot.sequence.state());
    slot.sequence.evaluate(part, around);
    last_sequence_ = part->sequence;
    is_warmup &=
        begin.purpose == trace::Purpose::kWarmup || part->input == trace::Input::kSpecialTokens;
    if (slot.sequence.state().stage != Sequence::Stage::kAnswering || parts.size() == 1) continue;
    generating.emplace(part->sequence, part);
    if (around.request_beside == 0) requests_by_position[position] = part->request;
  }
  has_evaluated_ |= !is_warmup;
  return before;
}

void ContextSequences::undo(StatesBefore before) {
  for (auto& [sequence, state] : before) slot_of(sequence).sequence.restore(std::move(state));
}

ContextSequences::StatesBefore ContextSequences::sample(HeldEvents::Entry& sampling,
                                                        std::uint64_t tokenizings) {
  has_sampled_ = has_evaluated_ = true;
  forget_oldest();
  StatesBefore before;
  const std::size_t count = sampling.begin().sequences.size();
  for (PartInPhase part{&sampling}; part.place < count; ++part.place) {
    if (const Slot& slot = slot_of(part->sequence); slot.is_branch && slot.copy_of)
      part->sequence = *slot.copy_of;
    Sequence& sequence = slot_of(part->sequence).sequence;
    if (before.empty() || before.back().first != part->sequence)
      before.emplace_back(part->sequence, sequence.state());
    sequence.sample(part, tokenizings);
  }
  return before;
}

bool ContextSequences::awaits_first_token() const {
  const auto last = slots_.find(last_sequence_);
  return last != slots_.end() && last->second.sequence.state().stage == Sequence::Stage::kPrompt;
}

void ContextSequences::add_auxiliary_work(trace::PhaseBegin& help) {
  const PhaseNames& names = ledger_->names;
  // Where a model is split over several contexts, its pieces evaluate the same tokens, one after
  // the other.
  bool is_piece = help.role == trace::Role::kHelps;
  if (help.sequences.empty()) help.sequences.push_back({.sequence = last_sequence_});
  for (trace::SequenceTokens& part : help.sequences) {
    const auto own = slots_.find(part.sequence);
    const auto served = own != slots_.end() ? own : slots_.find(last_sequence_);
    static const Sequence::State kNoRequest;
    const Sequence::State& state =
        served != slots_.end() ? served->second.sequence.state() : kNoRequest;
    const bool is_answering = state.stage == Sequence::Stage::kAnswering;
    const bool is_for_next = is_answering && help.purpose == trace::Purpose::kPrompt;
    is_piece &=
        part.depth == state.last_position && std::int64_t{part.depth} + part.tokens == state.end;
    part.phase = is_answering && !is_for_next ? names.decode : names.prefill;
    part.request = is_for_next ? 0 : state.request;
    part.discarded = part.tokens;
    part.repeated = 0;
  }
  help.name = is_piece ? help.sequences.front().phase : names.draft;
}

void ContextSequences::decide_now(HeldEvents::Entry& waiting) {
  for (const trace::SequenceTokens& part : waiting.begin().sequences) {
    Sequence& sequence = slot_of(part.sequence).sequence;
    if (sequence.asks_about(waiting)) sequence.decide_now();
  }
}

}  // namespace lmprof::analysis
