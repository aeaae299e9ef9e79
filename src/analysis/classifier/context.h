// Classifies the batches of one engine context by tracking each of its sequences. Also assigns the
// work of helper contexts, such as a draft model's, to the requests of those sequences.
#pragma once

#include <map>
#include <memory>

#include "analysis/classifier/sequence.h"
#include "analysis/classifier/unnamed_sequences.h"

namespace lmprof::analysis {

class ContextSequences {
 public:
  using StatesBefore = std::vector<std::pair<std::int32_t, Sequence::State>>;

  ContextSequences(Ledger& ledger, const trace::Definitions& defined)
      : ledger_(&ledger), defined_(&defined) {}

  void add(const trace::Property& property);
  void add(const trace::SequenceChange& change);
  // `around` has what is known of the batch's thread and process. Gives what `undo` needs.
  StatesBefore evaluate(HeldEvents::Entry& batch, BatchFacts around);
  void undo(StatesBefore before);
  StatesBefore sample(HeldEvents::Entry& sampling, std::uint64_t tokenizings);
  // Files a helper's phase under the requests that it serves, with no tokens of its own.
  void add_auxiliary_work(trace::PhaseBegin& help);
  // Whether the context's last batch was a prompt that has not been sampled from.
  bool awaits_first_token() const;
  // Classifies the waiting phase as if the trace ended here.
  void decide_now(HeldEvents::Entry& waiting);

  // Call it for each batch. Gives whether a benchmark begins a further test in this context.
  bool begins_test(std::int32_t process, engines::BenchmarkPlan::Turns& turns);
  std::uint64_t test() const { return test_; }

 private:
  struct Slot {
    Sequence sequence;
    std::optional<std::int32_t> copy_of;  // its source, until it has tokens of its own
    bool is_branch = false;               // it is a branch in that source's tree of drafts
    std::uint64_t last_batch = 0;
  };

  Slot& slot_of(std::int32_t sequence);
  std::optional<TokenKind> stated_kind(const trace::PhaseBegin& batch,
                                       const trace::SequenceTokens& part) const;
  bool add_as_branch(PartInPhase part, const std::map<std::int32_t, PartInPhase>& generating);
  void copy(std::int32_t from, std::int32_t to);
  void forget_oldest();

  Ledger* ledger_;
  const trace::Definitions* defined_;
  std::map<std::int32_t, Slot> slots_;
  UnnamedSequences unnamed_;
  std::unique_ptr<engines::BenchmarkPlan> benchmark_;
  std::uint64_t test_ = 0;
  std::int64_t batch_size_ = 0;
  std::uint64_t batches_ = 0;
  std::int32_t last_sequence_ = 0;
  bool has_evaluated_ = false;  // anything but a warm-up
  bool has_sampled_ = false;
};

}  // namespace lmprof::analysis
