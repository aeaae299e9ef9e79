// Hooks llama.cpp's samplers, to time each token's sampling and to remember which token was chosen.
#include "probe/engines/llama/sampling.h"

#include <utility>

#include "probe/engines/llama/context.h"
#include "probe/engines/llama/engine.h"
#include "probe/runtime/late_start.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::llama {
namespace {

// llama_token_data and llama_token_data_array.
struct Candidate {
  Token token;
  float logit;
  float probability;
};
struct Candidates {
  const Candidate* data;
  std::size_t size;
  std::int64_t selected;
};

// The row of logits that a token is sampled from.
struct Source {
  Context* context;
  std::int32_t index;
  bool operator==(const Source&) const = default;
};

struct ThreadState {
  Source fetched;
  Ticks fetched_at;  // 0 unless logits were fetched and no sampler has run since
  Source sampled;
  Id sampled_context;
  bool awaits_accept;
  bool candidates_are_known;  // the engine's struct was seen to match Candidates
  const Sampler* last_chain;
  std::uint64_t applied_count;
  const void* named_by;
  const char* (*sampler_name)(const Sampler*);
};

thread_local constinit ThreadState this_thread{};
constinit StaticName chain_name{"chain"};

// Whether the logits come from a batch that ran before the hooks arrived.
bool is_from_unseen_batch(const Source& source) {
  return starts_late && (source.context == nullptr || !source.context->is_current());
}

SampledFrom locate(const Source& source) {
  return source.context != nullptr ? source.context->sequences.locate_output(source.index)
                                   : SampledFrom{0, kUnknownPosition};
}

Id begin_sampling(const Source& source, Ticks time) {
  this_thread.sampled_context = source.context != nullptr ? source.context->id : 0;
  if (level() == Level::kOff) return 0;
  const SampledFrom from = locate(source);
  const NameId name = phase_names::sampling.id();
  const abi::SequenceTokens part{from.sequence, from.depth, 1, name};
  return begin_phase({.time = time, .context = this_thread.sampled_context, .name = name},
                     {&part, 1});
}

void remember_sample(const Source& source, Token token) {
  this_thread.sampled = source;
  this_thread.awaits_accept = true;
  const Sampler* chain = std::exchange(this_thread.last_chain, nullptr);
  if (source.context == nullptr) return;
  Context& context = *source.context;
  const SampledFrom from = locate(source);
  context.sequences.add_sample(from, token, chain);
  // If this token ends the text, drafts after it may still be accepted, but are then thrown away.
  // Analysis must not count those.
  if (context.sequences.has_drafts() && token >= 0 && context.vocabulary != nullptr &&
      context.library.ends_text != nullptr &&
      context.library.ends_text(context.vocabulary, token)) {
    write_change(context.id, SequenceChange::kTextEnded, from.sequence);
  }
}

// `Accepts` is true if the hooked function also tells the samplers of its choice. Otherwise the
// program does that next, and the phase's end is deferred to include it.
template <bool Accepts>
void on_sample(Call& call, Sampler* /*sampler*/, EngineContext* engine, std::int32_t index) {
  const void* frame = __builtin_frame_address(0);
  if (current_call(frame) != nullptr) return;
  const Source source{find_context(engine), index};
  if (is_from_unseen_batch(source)) return;
  // The function would first wait for the device. That wait belongs to the evaluation, so it is
  // done here, before the sampling phase begins.
  if (source.context != nullptr && source.context->is_pending.load(std::memory_order_relaxed) &&
      source.context->library.synchronize != nullptr) {
    source.context->library.synchronize(engine);
  }
  const Ticks begin = now();
  const Id phase = begin_sampling(source, begin);
  enter_call({frame, phase, abi::PhaseDetail::kHostOnly});
  // With cold caches, beginning the phase takes microseconds. That time is the probe's, and is left
  // out.
  const Ticks own_ticks = now() - begin;
  const auto token = call.run<Token>();
  const abi::PhaseEndRecord end{
      .time = now(), .paused = own_ticks, .phase = phase, .tokens = 1, .calls = 1};
  leave_call();
  remember_sample(source, token);
  this_thread.fetched_at = 0;
  if (Accepts) {
    this_thread.awaits_accept = false;
    end_phase(end);
  } else {
    defer_phase_end(phase_names::sampling.id(), end);
  }
}

[[gnu::hot]] void on_fetch_row(Call& call, EngineContext* engine, std::int32_t index) {
  call.run();
  this_thread.fetched = {find_context(engine), index};
  if (this_thread.fetched.context != nullptr) this_thread.fetched.context->logits_were_read = true;
  this_thread.fetched_at = now();
}

void on_fetch_all(Call& call, EngineContext* engine) { on_fetch_row(call, engine, -1); }

// A program's own sampler may have no function for its name, and llama_sampler_name calls that
// without looking. It is the first in the table that a sampler starts with.
bool has_name(const Sampler* sampler) {
  const auto* table = *reinterpret_cast<const void* const* const*>(sampler);
  return table != nullptr && *table != nullptr;
}

// The sampler's name, or 0 if it is switched off, which the engine marks with a leading '?'.
NameId step_name(const void* real, const Sampler* sampler) {
  if (this_thread.named_by != real) {
    this_thread.named_by = real;
    bind(module_containing(real), "llama_sampler_name", this_thread.sampler_name);
  }
  const char* name = this_thread.sampler_name == nullptr ? "sampler"
                     : has_name(sampler)                 ? this_thread.sampler_name(sampler)
                                                         : "custom";
  if (name == nullptr || name[0] == '?') return 0;
  return intern(name[0] == '+' || name[0] == '-' ? name + 1 : name);
}

void apply_as_step(Call& call, Sampler* sampler, Id phase) {
  const std::uint64_t own_number = ++this_thread.applied_count;
  if (phase == 0) return call.run();
  const Ticks begin = now();
  call.run();
  const Ticks end = now();
  const bool has_steps = this_thread.applied_count != own_number;
  const NameId name = has_steps ? 0 : step_name(call.function(), sampler);
  // In a static build, a chain's calls of its samplers are inlined.
  if (has_steps || name == chain_name.id()) {
    this_thread.last_chain = sampler;
  } else if (name != 0) {
    emit(abi::Priority::kPhase, end,
         abi::SpanRecord{begin, end, phase, name, abi::SpanKind::kStep});
  }
}

// Checks the layout of Candidates. Before any sampler has run, the list holds every token in order,
// which a struct with another layout would not seem to do.
bool is_whole_vocabulary(const Candidates& list) {
  constexpr std::size_t kLargestVocabulary = 1 << 24;
  return list.size >= 2 && list.size <= kLargestVocabulary && list.selected >= -1 &&
         list.selected < static_cast<std::int64_t>(list.size) && is_readable(list.data) &&
         is_readable(list.data + 2) && list.data[0].token == 0 && list.data[1].token == 1;
}

// Makes a sampling phase for a program whose sampling function can't be hooked. The phase runs from
// the fetch of the logits through the samplers that follow it. A grammar may reject the choice and
// start over from the same row, which continues the phase.
void apply_outside_phase(Call& call, Sampler* sampler, Candidates* candidates, const void* frame) {
  if (!this_thread.candidates_are_known)
    this_thread.candidates_are_known = is_readable(candidates) && is_whole_vocabulary(*candidates);
  const Source source = this_thread.fetched;
  const Ticks fetched_at = std::exchange(this_thread.fetched_at, 0);
  const Ticks begin = fetched_at != 0 ? fetched_at : now();
  const bool is_retry = this_thread.awaits_accept && this_thread.sampled == source;
  const NameId name = phase_names::sampling.id();

  const abi::PhaseEndRecord* resumed =
      fetched_at == 0 || is_retry ? resume_deferred_phase(name, begin) : nullptr;
  abi::PhaseEndRecord end =
      resumed != nullptr ? *resumed
                         : abi::PhaseEndRecord{.phase = begin_sampling(source, begin), .calls = 1};
  enter_call({frame, end.phase, abi::PhaseDetail::kHostOnly});
  apply_as_step(call, sampler, end.phase);
  end.time = now();
  leave_call();
  if (this_thread.candidates_are_known &&
      static_cast<std::size_t>(candidates->selected) < candidates->size) {
    end.tokens = 1;
    remember_sample(source, candidates->data[candidates->selected].token);
  }
  end.tokens_unknown = this_thread.candidates_are_known ? 0 : 1;
  defer_phase_end(name, end);
}

void on_apply(Call& call, Sampler* sampler, Candidates* candidates) {
  if (sampler == nullptr || candidates == nullptr) return;
  const void* frame = __builtin_frame_address(0);
  if (const PhaseCall* outer = current_call(frame)) {
    apply_as_step(call, sampler, outer->phase);
  } else if (!is_from_unseen_batch(this_thread.fetched)) {
    apply_outside_phase(call, sampler, candidates, frame);
  }
}

void on_accept(Call& call, Sampler* /*sampler*/, Token token) {
  const void* frame = __builtin_frame_address(0);
  if (current_call(frame) != nullptr) return;
  if (std::exchange(this_thread.awaits_accept, false) && this_thread.sampled.context != nullptr) {
    this_thread.sampled.context->sequences.replace_last_sample(token);
  }
  abi::PhaseEndRecord* end = resume_deferred_phase(phase_names::sampling.id(), now());
  if (end == nullptr) return;
  enter_call({frame, end->phase, abi::PhaseDetail::kHostOnly});
  call.run();
  end->time = now();
  leave_call();
  defer_phase_end(phase_names::sampling.id(), *end);
}

void on_free(Call&, Sampler* sampler) {
  for (Context& context : contexts()) {
    if (sampler != nullptr) context.sequences.end_request_of(sampler);
  }
}

constexpr std::array kSamplingTable = {
    hook<&on_sample<true>>("llama_sampler_sample"),
    hook<&on_sample<false>>("_Z21common_sampler_sampleP14common_samplerP13llama_contextib"),
    hook<on_fetch_row>("llama_get_logits_ith"),
    hook<on_fetch_all>("llama_get_logits"),
    hook<on_apply>("llama_sampler_apply"),
    hook<on_accept>("llama_sampler_accept"),
    hook<on_accept>("_Z21common_sampler_acceptP14common_samplerib"),
    hook<on_free>("llama_sampler_free"),
};

}  // namespace

constinit const HookTable kSamplingHooks = kSamplingTable;

Id last_sampled_context() { return this_thread.sampled_context; }

void forget_fetched_logits() {
  this_thread.fetched_at = 0;
  this_thread.awaits_accept = false;
}

}  // namespace lmprof::probe::llama
