// Sends each event through Pipelines, which finds helper contexts, and then to its context's
// sequences. Events are held back until the phases before them are classified.
#include "analysis/classifier/classifier.h"

#include <algorithm>

#include "analysis/phase_names.h"
#include "facts/facts.h"

namespace lmprof::analysis {
namespace {

bool bears_on_requests(const trace::Event& event) {
  return std::holds_alternative<trace::PhaseBegin>(event) ||
         std::holds_alternative<trace::PhaseEnd>(event) ||
         std::holds_alternative<trace::SequenceChange>(event) ||
         std::holds_alternative<trace::Property>(event) ||
         std::holds_alternative<trace::Pause>(event);
}

}  // namespace

Classifier::Classifier(trace::Reader& reader)
    : reader_(&reader),
      ledger_{PhaseNames(reader)},
      serves_key_(reader.add_name(kServesProperty)),
      draft_key_(reader.add_name(facts::kDraftModel)),
      times_(reader) {}

ContextSequences& Classifier::context_of(trace::ContextId id) {
  return contexts_.try_emplace(id, ledger_, reader_->definitions()).first->second;
}

void Classifier::add(const trace::Property& property) {
  if (reader_->definitions()[property.key] == facts::kHistoryBegin) resumed_.emplace();
  if (property.context == 0) return;
  context_of(property.context).add(property);
  std::vector<trace::Property>& known = properties_[property.context];
  constexpr std::size_t kMaxProperties = 256;
  if (known.size() < kMaxProperties) known.push_back(property);
}

// A helper's work counts in the segment that it serves. This adds properties that mark the helper,
// and that give the served segment the name of its draft model.
void Classifier::describe_pipeline(const trace::PhaseBegin& help) {
  if (help.context == help.serves || !served_.try_emplace(help.context, help.serves).second) return;
  events_.add(
      trace::Property{help.context, serves_key_, {}, static_cast<std::int64_t>(help.serves)});
  for (const trace::Property& property : properties_[help.context]) {
    if (help.role == trace::Role::kDrafts &&
        reader_->definitions()[property.key] == facts::kModelFile)
      events_.add(trace::Property{help.serves, draft_key_, property.text});
  }
}

// A benchmark that runs all its tests in one context gets a segment for each.
trace::ContextId Classifier::segment_of(const trace::PhaseBegin& begin) {
  ContextSequences& context = context_of(begin.context);
  const bool is_new = context.begins_test(reader_->definitions()[begin.track].pid, bench_turns_);
  constexpr int kContextBits = 40;
  const trace::ContextId segment = begin.context + (context.test() << kContextBits);
  if (!is_new) return segment;
  for (trace::Property property : properties_[begin.context]) {
    property.context = segment;
    events_.add(property);
  }
  return segment;
}

void Classifier::add_encoder(trace::PhaseBegin& begin, const Thread& thread) {
  const bool is_warmup =
      !begin.sequences.empty() && begin.sequences.front().input == trace::Input::kSpecialTokens;
  begin.name = is_warmup ? ledger_.names.warmup : ledger_.names.encode;
  for (trace::SequenceTokens& part : begin.sequences) part.phase = begin.name;
  if (begin.context == 0) begin.context = thread.last_context;
  if (!is_warmup) times_.lead_with(begin);
}

void Classifier::add_help(HeldEvents::Entry& entry, Thread& thread) {
  trace::PhaseBegin& help = entry.begin();
  help.context = help.serves;
  ContextSequences& served = context_of(help.serves);
  const bool evaluates = help.detail != trace::PhaseDetail::kHostOnly;
  if (!evaluates && reader_->definitions()[help.name] != kSampling) return;
  // MLC evaluates a prompt in both models, and only then samples from the target's logits.
  if (!evaluates && thread.helper_had_prompt && served.awaits_first_token() &&
      is_unsure_sample(help)) {
    help.role = {};
    help.serves = 0;
    return add_own_work(entry, thread, {});
  }
  if (evaluates) thread.helper_had_prompt = help.purpose == trace::Purpose::kPrompt;
  served.add_auxiliary_work(help);
  if (help.sequences.front().request == 0) times_.lead_with(help);
}

void Classifier::add_own_work(HeldEvents::Entry& entry, Thread& thread, RequestsInTime::Gap gap) {
  trace::PhaseBegin& begin = entry.begin();
  ContextSequences& context = context_of(begin.context);
  entry.context = begin.context;
  constexpr std::size_t kMaxOpen = 4096;  // so many open batches must have lost their ends
  if (open_batches_.size() >= kMaxOpen) open_batches_.clear();
  if (reader_->definitions()[begin.name] == kSampling) {
    open_batches_[begin.phase] = {begin.context, context.sample(entry, thread.tokenizings)};
  } else {
    const BatchFacts around{.follows_idle_time = gap.was_idle,
                            .follows_new_request = gap.brought_request,
                            .tokenizings = thread.tokenizings};
    open_batches_[begin.phase] = {begin.context, context.evaluate(entry, around)};
    thread.last_context = begin.context;
    thread.helper_had_prompt = false;
    if (reader_->definitions()[begin.name] == kDecode) events_.count_step(begin.track);
  }
  times_.place(begin);
}

// A context's first batch that was kept may be from the middle of a prompt, which would otherwise
// pass for a quick request.
void Classifier::mark_under_way(trace::PhaseBegin& begin) {
  if (!resumed_ || !is_unnamed_batch(begin) || !resumed_->insert(begin.context).second) return;
  for (trace::SequenceTokens& part : begin.sequences) {
    if (part.depth != 0) part.input = trace::Input::kUnderWay;
  }
}

void Classifier::add_begin(trace::PhaseBegin begin) {
  mark_under_way(begin);
  close(begin.phase, true);  // a begin that comes again takes the place of the first
  const RequestsInTime::Gap gap = times_.begin(begin);
  Thread& thread = threads_[begin.track];
  if (begin.serves != 0) describe_pipeline(begin);
  const trace::ContextId segment = is_unnamed_batch(begin) ? segment_of(begin) : 0;
  HeldEvents::Entry& entry = events_.add(std::move(begin));
  trace::PhaseBegin& own = entry.begin();
  const std::string& name = reader_->definitions()[own.name];
  if (name == kTokenize) ++thread.tokenizings;
  if (own.serves != 0) {
    add_help(entry, thread);
  } else if (name == kEncode || own.purpose == trace::Purpose::kEncoder) {
    add_encoder(own, thread);
  } else if (!own.sequences.empty()) {
    add_own_work(entry, thread, gap);
    if (segment != 0) own.context = segment;
  } else if (own.purpose == trace::Purpose::kPrompt || own.purpose == trace::Purpose::kStep) {
    own.name =
        own.purpose == trace::Purpose::kPrompt ? ledger_.names.prefill : ledger_.names.decode;
  }
}

void Classifier::close(trace::PhaseId phase, bool takes_back) {
  if (auto batch = open_batches_.extract(phase); batch && takes_back)
    context_of(batch.mapped().context).undo(std::move(batch.mapped().before));
}

void Classifier::classify(trace::Event event) {
  if (auto* begin = std::get_if<trace::PhaseBegin>(&event)) return add_begin(std::move(*begin));
  if (auto* end = std::get_if<trace::PhaseEnd>(&event)) {
    times_.end(*end);
    close(end->phase, end->failed);
  }
  if (const auto* property = std::get_if<trace::Property>(&event)) add(*property);
  if (const auto* pause = std::get_if<trace::Pause>(&event)) times_.add(*pause);
  if (const auto* change = std::get_if<trace::SequenceChange>(&event)) {
    context_of(change->context).add(*change);
    if (change->kind != trace::SequenceChange::Kind::kFreed) return;
    contexts_.erase(change->context);
    properties_.erase(change->context);
    return;
  }
  events_.add(std::move(event));
}

void Classifier::pass_on_from_pipelines() {
  while (std::optional<trace::Event> event = pipelines_.take()) classify(std::move(*event));
}

void Classifier::decide_now(HeldEvents::Entry& waiting) {
  context_of(waiting.context).decide_now(waiting);
}

std::optional<Classifier::Awaited> Classifier::awaited() {
  HeldEvents::Entry* waiting = events_.first_in_doubt();
  if (waiting == nullptr) waiting = pipelines_.events().first_in_doubt();
  if (waiting == nullptr) return std::nullopt;
  return Awaited{waiting->begin().track, threads_[waiting->begin().track].phases_read};
}

// The events that `pipelines_` holds may settle an earlier phase, so they are released first.
void Classifier::stop_waiting() {
  if (HeldEvents::Entry* unfiled = pipelines_.events().first_in_doubt()) {
    pipelines_.decide_now(*unfiled);
    pass_on_from_pipelines();
  } else if (HeldEvents::Entry* waiting = events_.first_in_doubt()) {
    decide_now(*waiting);
  }
}

std::optional<trace::Event> Classifier::next_so_far() {
  while (true) {
    if (std::optional<trace::Event> ready = events_.take()) return ready;
    if (HeldEvents::Entry* waiting = events_.overdue()) {
      decide_now(*waiting);
      continue;
    }
    if (pipelines_.events().overdue() != nullptr) {
      stop_waiting();
      continue;
    }
    std::optional<trace::Event> event = reader_->next();
    const bool is_holding = !events_.is_empty() || !pipelines_.events().is_empty();
    // Readings of sensors and samples of stacks name no phase, so they need not wait.
    if (!event || std::holds_alternative<trace::Counter>(*event) ||
        std::holds_alternative<trace::StackFrame>(*event) ||
        std::holds_alternative<trace::StackSample>(*event) ||
        (!is_holding && !bears_on_requests(*event))) {
      return event;
    }
    if (const auto* end = std::get_if<trace::PhaseEnd>(&*event)) ++threads_[end->track].phases_read;
    if (auto* begin = std::get_if<trace::PhaseBegin>(&*event);
        begin != nullptr && begin->sequences.size() > kMaxSequences && is_unnamed_batch(*begin)) {
      begin->sequences.clear();
    }
    pipelines_.add(std::move(*event));
    pass_on_from_pipelines();
  }
}

std::optional<trace::Event> Classifier::next() {
  if (std::optional<trace::Event> event = next_so_far()) return event;
  while (awaited()) {
    stop_waiting();
    if (std::optional<trace::Event> ready = events_.take()) return ready;
  }
  return std::nullopt;
}

}  // namespace lmprof::analysis
