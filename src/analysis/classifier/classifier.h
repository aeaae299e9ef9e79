// Reads a trace, and turns the facts about its batches into requests. Every analysis and the live
// view read through this, for every engine.
//
// It gives the trace's events in order. A batch has become prefill, decode, mixed, warmup or draft,
// or stays evaluate where the facts can't decide, and each sequence's part of it has the verdicts
// of trace::SequenceTokens filled in. Names that the trace already has are kept.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "analysis/classifier/context.h"
#include "analysis/classifier/pipelines.h"
#include "analysis/classifier/requests_in_time.h"

namespace lmprof::analysis {

// The key of a property that marks a helper context, such as a draft model's. Its value is the
// context under which the helper's work is counted.
inline constexpr char kServesProperty[] = "pipeline.serves";

class Classifier {
 public:
  explicit Classifier(trace::Reader& reader);
  Classifier(const Classifier&) = delete;
  Classifier& operator=(const Classifier&) = delete;

  // Returns no value at the end of the file. Throws as trace::Reader does.
  std::optional<trace::Event> next();

  // For a file that is growing. Also returns no value while the next event's verdict waits for more
  // of the file.
  std::optional<trace::Event> next_so_far();
  // The thread of the phase that waits for a verdict, and how many phases that thread has ended.
  using Awaited = std::pair<trace::TrackId, std::uint64_t>;
  std::optional<Awaited> awaited();
  // Classifies the waiting phase as if the trace ended here.
  void stop_waiting();
  bool is_evaluating() const { return times_.is_evaluating(); }

 private:
  struct Thread {
    trace::ContextId last_context = 0;
    std::uint64_t tokenizings = 0;
    std::uint64_t phases_read = 0;
    bool helper_had_prompt = false;  // in the thread's last batch
  };
  struct OpenBatch {
    trace::ContextId context;
    ContextSequences::StatesBefore before;
  };

  ContextSequences& context_of(trace::ContextId id);
  void mark_under_way(trace::PhaseBegin& begin);
  void classify(trace::Event event);
  void add(const trace::Property& property);
  void close(trace::PhaseId phase, bool takes_back);
  void add_begin(trace::PhaseBegin begin);
  void add_help(HeldEvents::Entry& entry, Thread& thread);
  void add_encoder(trace::PhaseBegin& begin, const Thread& thread);
  void add_own_work(HeldEvents::Entry& entry, Thread& thread, RequestsInTime::Gap gap);
  void describe_pipeline(const trace::PhaseBegin& help);
  trace::ContextId segment_of(const trace::PhaseBegin& begin);
  void pass_on_from_pipelines();
  void decide_now(HeldEvents::Entry& waiting);

  trace::Reader* reader_;
  Ledger ledger_;
  trace::StringId serves_key_;
  trace::StringId draft_key_;
  Pipelines pipelines_{reader_->definitions()};
  RequestsInTime times_;
  HeldEvents events_;
  std::map<trace::ContextId, ContextSequences> contexts_;
  std::map<trace::ContextId, std::vector<trace::Property>> properties_;
  std::map<trace::ContextId, trace::ContextId> served_;
  std::map<trace::TrackId, Thread> threads_;
  std::unordered_map<trace::PhaseId, OpenBatch> open_batches_;
  engines::BenchmarkPlan::Turns bench_turns_;
  // Set if the trace's start was dropped: the contexts that have had a batch since.
  std::optional<std::set<trace::ContextId>> resumed_;
};

}  // namespace lmprof::analysis
