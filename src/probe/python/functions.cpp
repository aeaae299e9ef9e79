// The functions through which the Python hooks open and close phases, and write notes and
// properties.
#include "probe/python/functions.h"

#include "probe/markers/labels.h"
#include "probe/runtime/marked_phases.h"
#include "probe/runtime/origin.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/prompt_history.h"
#include "probe/runtime/steps.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::python {
namespace {

// Python holds this in a buffer while the phase is open.
struct OpenPhase {
  abi::PhaseBeginRecord begin;
  Id outer;
  std::uint16_t epoch;
};
static_assert(sizeof(OpenPhase) <= 64);

std::span<const abi::SequenceTokens> sequences_in(const void* bytes, std::size_t size) {
  return {static_cast<const abi::SequenceTokens*>(bytes), size / sizeof(abi::SequenceTokens)};
}

void open(OpenPhase* phase, abi::PhaseBeginRecord begin,
          std::span<const abi::SequenceTokens> parts) {
  begin.time = now();
  begin.encloses = 1;
  *phase = {begin, engine_phase(), marker_epoch.load(std::memory_order_relaxed)};
  if (level() != Level::kOff) phase->begin.phase = begin_phase(begin, parts);
  enter_call({nullptr, phase->begin.phase, begin.detail});
}

void open_phase(OpenPhase* phase, NameId name, Id context, const void* sequences,
                std::size_t size) {
  open(phase, {.context = context, .name = name}, sequences_in(sequences, size));
}

// Opens a batch's phase, and begins a step (see runtime/steps.h) that lasts until the next one or
// end_step. Work without tokens joins the step that is open.
void open_batch(OpenPhase* phase, Id context, abi::Purpose purpose, Id drafts_for,
                const void* sequences, std::size_t size) {
  const std::span parts = sequences_in(sequences, size);
  std::uint32_t tokens = 0;
  for (const abi::SequenceTokens& part : parts) tokens += part.tokens;
  if (tokens > 0 || !is_in_step()) begin_step(context, tokens);
  open(phase,
       {.context = context,
        .name = phase_names::evaluate.id(),
        .detail = kernel_detail(),
        .purpose = purpose,
        .role = drafts_for != 0 ? abi::Role::kDrafts : abi::Role::kNone,
        .serves = drafts_for},
       parts);
}

// Adds the context and the sequences to a phase that was opened before they were known.
void describe_phase(OpenPhase* phase, Id context, const void* sequences, std::size_t size) {
  if (phase->begin.phase == 0 || phase->epoch != marker_epoch.load()) return;
  phase->begin.context = context;
  emit(abi::Priority::kClosing, now(), phase->begin, std::as_bytes(sequences_in(sequences, size)));
}

void close_phase(const OpenPhase* phase, std::uint32_t tokens, std::uint32_t padding, bool failed) {
  const Ticks time = now();
  if (phase->epoch != marker_epoch.load(std::memory_order_relaxed)) return;
  leave_call();
  end_deferred_phase();
  end_phase({.time = time,
             .phase = phase->begin.phase,
             .tokens = tokens,
             .calls = 1,
             .failed = failed ? 1U : 0U,
             .padding = padding});
  if (phase->outer != 0) enter_call({nullptr, phase->outer, abi::PhaseDetail::kHostOnly});
}

// Gives the tokens' `repeated` in the upper half, and their `seen_before` in the lower.
std::uint64_t count_repeats(PromptFollower* prompt, Id context, std::int32_t depth,
                            const std::int32_t* tokens, std::uint32_t count) {
  static_assert(sizeof(PromptFollower) <= 64);
  abi::SequenceTokens part{.depth = depth, .tokens = count};
  prompt->begin(context, part);
  for (const std::int32_t token : std::span(tokens, count)) prompt->add(token, part);
  return std::uint64_t{part.repeated} << 32 | part.seen_before;
}

}  // namespace

void* find_function(std::string_view name) {
  const Function functions[] = {
      {"records_ops", [] { return session().hooks == Level::kKernel; }},
      {"name_id", [](const char* text) { return markers::label_for(text).name; }},
      {"new_context", new_id},
      {"note", [](const char* text) { note(text); }},
      {"set_text",
       [](Id context, const char* key, const char* text) { set_property(context, key, text); }},
      {"set_number", [](Id context, const char* key,
                        std::int64_t number) { set_property(context, key, number); }},
      {"open_phase", open_phase},
      {"open_batch", open_batch},
      {"end_step", end_step},
      {"untouched_cell", [] { return &detail::own_untouched; }},
      {"remove_sequence",
       [](Id context, std::int32_t sequence) {
         write_change(context, SequenceChange::kRemoved, sequence);
       }},
      {"end_text",
       [](Id context, std::int32_t sequence) {
         write_change(context, SequenceChange::kTextEnded, sequence);
       }},
      {"count_repeats", count_repeats},
      {"describe_phase", describe_phase},
      {"close_phase", close_phase},
      {"is_in_phase", [] { return current_origin().phase != 0; }},
  };
  return find_in(functions, name);
}

}  // namespace lmprof::probe::python
