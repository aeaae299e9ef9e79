// Tells one sequence's prompts from its answers. A batch's size can't: a prompt's last batch may
// hold one token, and speculation evaluates several generated ones.
//
// A token is generated if it was just sampled, and a prompt ends where the first token is sampled.
// Where a verdict depends on what comes next, the part (this sequence's tokens in a batch) is held
// with an open Question until that has come.
#pragma once

#include <vector>

#include "analysis/classifier/batch.h"
#include "analysis/classifier/depths.h"

namespace lmprof::analysis {

// What all sequences share.
struct Ledger {
  PhaseNames names;
  std::uint32_t requests = 0;
};

// What the batch, its context and its thread say about one part of the batch.
struct BatchFacts {
  std::optional<TokenKind> stated;  // by the trace, or by a benchmark's own plan
  bool keeps_name = false;
  bool program_samples = false;
  bool is_first_batch = false;  // of its context, not counting warm-ups
  bool is_full = false;         // the batch has the context's largest size
  bool has_new_prompt = false;  // in another part of the batch
  bool follows_idle_time = false;
  bool follows_new_request = false;
  std::uint64_t tokenizings = 0;     // tokenize phases on the thread so far
  std::uint32_t request_beside = 0;  // the request of an earlier decoding part at this position
};

class Sequence {
 public:
  enum class Stage { kIdle, kPrompt, kAnswering, kUndecided };

  // All that a failed batch must not change.
  struct State {
    std::uint32_t request = 0;
    Stage stage{};
    std::int64_t last_position = -1;  // of the last part
    std::int64_t end = -1;            // the position after it; -1 if unknown
    std::int64_t prompt_end = -1;
    bool has_logits = false;
    bool was_full = false;
    bool is_copy = false;      // of another sequence, with no tokens of its own yet
    bool is_past_end = false;  // of the answer
    bool was_sampled = false;  // since that part
    std::uint64_t tokenizings_at_sample = 0;
    // The last drafts were checked from this position, and have given so many tokens.
    std::int64_t checked_at = -1;
    std::uint32_t made_by_check = 0;
    Depths depths;
  };

  explicit Sequence(Ledger& ledger) : ledger_(&ledger) {}

  // Uses the next part to answer the open question. Call it before `evaluate`.
  void look_ahead(const trace::PhaseBegin& batch, const trace::SequenceTokens& next,
                  const BatchFacts& around);
  void evaluate(PartInPhase part, const BatchFacts& around);
  void sample(PartInPhase part, std::uint64_t tokenizings);
  // The engine has dropped the positions from here on.
  void cut(std::int64_t position);
  void shift() { state_.end = state_.prompt_end = state_.checked_at = -1; }
  // The text has ended, so any further tokens sampled from the same drafts are discarded.
  void end_text() { has_text_ended_ = state_.is_past_end = true; }
  // Answers the open question as if nothing more were to come.
  void decide_now();
  bool asks_about(const HeldEvents::Entry& phase) const;

  // Whether the part is the one token that a running request adds to another's prompt.
  bool decodes_in_this_batch(const trace::SequenceTokens& part) const;
  const State& state() const { return state_; }
  void restore(State state);

 private:
  enum class Question {
    kNone,
    kIsWarmup,         // only BOS and EOS tokens: a warm-up, unless the program goes on
    kIsPrompt,         // single tokens, none of which is known to have been sampled
    kStartsNextTurn,   // an answer's last token, evaluated only once the next text is there
    kWherePromptEnds,  // it has logits for several tokens, so the last ones may be drafts
    kHowManyAccepted,
    kIsToken,  // the engine prepares to sample after every chunk of a prompt
  };

  bool continues(const trace::SequenceTokens& part) const;
  bool is_in_doubt(const trace::SequenceTokens& part, const BatchFacts& around) const;
  bool repeats_check(const trace::PhaseBegin& batch, const trace::SequenceTokens& part) const;
  TokenKind kind_of(const trace::PhaseBegin& batch, const trace::SequenceTokens& part,
                    const BatchFacts& around) const;
  TokenKind kind_by_position(const trace::SequenceTokens& part) const;
  void begin_request();
  void add_prompt(PartInPhase part, const BatchFacts& around);
  void add_generation(PartInPhase part, const BatchFacts& around);
  void turn_into_prompt(PartInPhase part);
  void find_end_of_prompt(const trace::SequenceTokens& sampled);
  void sample_from_drafts(PartInPhase part);
  void count_accepted();
  void ask(Question question, PartInPhase part);
  void close_question();

  Ledger* ledger_;
  State state_;
  Question question_{};
  std::vector<PartInPhase> waiting_;
  std::optional<PartInPhase> uncounted_;  // a sampling of drafts with no count of its tokens
  std::uint32_t samples_of_check_ = 0;
  std::uint32_t made_before_check_ = 0;  // by an earlier check of the same drafts
  bool has_text_ended_ = false;
};

}  // namespace lmprof::analysis
