// Finds the contexts that serve another one's requests, where the engine doesn't say so.
//
// A context drafts for another on its thread if that one then checks several tokens from where the
// drafting began, or if both go on from a token that only the other has sampled. The drafter
// evaluates its prompt before either sign shows, so its phases are held until then. Where neither
// sign comes, as when every answer has one token, it is a drafter if it only repeated the batches
// that the other was sampled from.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "analysis/classifier/batch.h"

namespace lmprof::analysis {

class Pipelines {
 public:
  explicit Pipelines(const trace::Definitions& defined) : defined_(&defined) {}

  void add(trace::Event event);
  // The next event that is not held back. A helper's phase has `role` and `serves` filled in.
  std::optional<trace::Event> take() { return events_.take(); }
  HeldEvents& events() { return events_; }
  // Decides on the waiting phase's context with no further evidence. Unless it only repeated
  // another's batches, it works for itself.
  void decide_now(HeldEvents::Entry& waiting) { decide(contexts_[waiting.begin().context]); }

 private:
  // What a context has done since its thread last evaluated another.
  struct Turn {
    std::vector<std::int32_t> steps;  // the positions of its single tokens
    std::int64_t end = 0;
    std::size_t batches = 0;
    bool has_sampled = false;
    bool borrowed_token = false;
  };
  struct Context {
    bool holds_tokens = false;
    bool is_decided = false;
    bool was_ever_sampled = false;
    std::array<std::int64_t, 3> last_batch{};  // its first sequence, position and tokens
    trace::ContextId repeats = 0;  // a context that was sampled after this one repeated its batch
    trace::Role role{};
    trace::ContextId serves = 0;  // with no role, the two contexts are halves of one model
    Turn turn;
    std::vector<HeldEvents::Entry*> waiting;
  };
  struct Thread {
    trace::ContextId last = 0;
    trace::ContextId before_last = 0;
  };

  bool is_batch(const trace::PhaseBegin& begin) const;
  bool checks_drafts(const trace::PhaseBegin& batch, const trace::SequenceTokens& part) const;
  void add_batch(HeldEvents::Entry& entry);
  void weigh_evidence(const trace::PhaseBegin& batch, Context& own, trace::ContextId other_id);
  void add_sampling(const trace::PhaseBegin& sampling, Context& own);
  void add_change(const trace::SequenceChange& change);
  static void label(trace::PhaseBegin& begin, const Context& context);
  static void decide(Context& context, trace::Role role = {}, trace::ContextId serves = 0);

  const trace::Definitions* defined_;
  HeldEvents events_;
  std::map<trace::ContextId, Context> contexts_;
  std::map<trace::TrackId, Thread> threads_;
};

}  // namespace lmprof::analysis
