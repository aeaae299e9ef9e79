// Hooks llama_decode and llama_encode to record each batch as a phase. Also follows waits for the
// device and changes to the KV cache.
#include "probe/engines/llama/evaluation.h"

#include <algorithm>
#include <utility>

#include "probe/engines/ggml/graph_phases.h"
#include "probe/engines/llama/engine.h"
#include "probe/engines/llama/sampling.h"
#include "probe/engines/llama/server_log.h"
#include "probe/engines/llama/settings.h"
#include "probe/runtime/late_start.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/steps.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::llama {
namespace {

struct ThreadContexts {
  Context* evaluating;
  Context* last_evaluated;
  const Context* other;  // the last context evaluated before that, if different
};

thread_local constinit ThreadContexts thread_contexts{};
// After a late start, until the first batch.
constinit std::atomic<bool> may_be_in_unseen_call = false;

Position next_position(const Context& context, const Batch& batch) {
  Memory* memory = context.memory.load(std::memory_order_relaxed);
  if (batch.positions != nullptr || context.library.last_position == nullptr) {
    return kUnknownPosition;
  }
  return memory != nullptr ? context.library.last_position(memory, 0) + 1 : 0;
}

// Whether the batch looks like a warm-up, which not every release announces. A warm-up evaluates
// the BOS and EOS tokens, or the one of them that the model has. llama-server then tests the KV
// cache with two tokens of id 0.
bool has_only_special_tokens(const Context& context, const Batch& batch) {
  return batch.size <= 2 && batch.tokens != nullptr &&
         std::all_of(batch.tokens, batch.tokens + batch.size, [&](Token token) {
           return std::ranges::find(context.marks, token) != context.marks.end();
         });
}

abi::Input input_of(const Context& context, const Batch& batch, const Slice& slice) {
  using enum abi::Input;
  if (slice.first_token < 0) return kEmbeddings;
  if (context.sequences.has_sampled(slice)) return kSampled;
  const Context* other = thread_contexts.other;
  if (other != nullptr && other->engine.load(std::memory_order_relaxed) != nullptr &&
      other->sequences.has_sampled(slice)) {
    return kSampledElsewhere;
  }
  if (slice.position <= 0 && has_only_special_tokens(context, batch)) return kSpecialTokens;
  return context.logits_were_read ? kGivenAfterRead : kGiven;
}

[[gnu::hot]] Id begin_evaluation(const Context& context, abi::PhaseDetail detail, bool encodes,
                                 std::span<const abi::SequenceTokens> parts) {
  using enum abi::Purpose;
  end_deferred_phase();
  return begin_phase({.time = now(),
                      .context = context.id,
                      .name = phase_names::evaluate.id(),
                      .detail = detail,
                      .purpose = encodes && context.has_encoder              ? kEncoder
                                 : context.told_to_warm_up && !parts.empty() ? kWarmup
                                                                             : kUnstated},
                     parts);
}

void count_repeats(Context& context, const Batch& batch, abi::SequenceTokens& part) {
  if (batch.tokens == nullptr) return;
  PromptFollower& prompt =
      context.prompts[static_cast<std::uint32_t>(part.sequence) % kMaxSequences];
  prompt.begin(context.id, part);
  for (std::int32_t index = 0; index < batch.size; ++index) {
    if (batch.sequence_of(index) == part.sequence) prompt.add(batch.tokens[index], part);
  }
}

[[gnu::hot]] Id begin_known_batch(Context& context, const Batch& batch, abi::PhaseDetail detail,
                                  bool encodes) {
  // Sequences are followed at every level, so that recording can resume at any token.
  const std::span slices = context.sequences.slice(batch, next_position(context, batch));
  if (level() == Level::kOff) return 0;

  std::array<abi::SequenceTokens, kMaxSequences> parts;
  for (std::size_t index = 0; index < slices.size(); ++index) {
    const Slice& slice = slices[index];
    const abi::Input input = input_of(context, batch, slice);
    parts[index] = {.sequence = slice.sequence,
                    .depth = slice.position,
                    .tokens = slice.tokens,
                    .input = input,
                    .outputs = static_cast<std::int32_t>(slice.outputs)};
    if (input != abi::Input::kSampled && !context.told_to_warm_up) {
      count_repeats(context, batch, parts[index]);
      parts[index].servers_id = take_task_of(slice.sequence);
    }
  }
  const std::span described(parts.data(), slices.size());
  if (std::exchange(context.has_unseen_past, false)) mark_requests_under_way(described);
  return begin_evaluation(context, detail, encodes, described);
}

Id begin_unknown_batch(Context& context, abi::PhaseDetail detail) {
  if (!std::exchange(context.had_unknown_batch, true)) {
    note(
        "lmprof can't read this llama.cpp's batches, so their tokens are unknown. Each call is "
        "timed as a phase called evaluate.");
  }
  context.sequences.clear();
  return level() != Level::kOff ? begin_evaluation(context, detail, false, {}) : 0;
}

[[gnu::hot]] void end_evaluation(Context& context, const abi::PhaseEndRecord& end) {
  // Remembers the context's scheduler. A later wait names only the scheduler, and no function leads
  // from that to its context.
  if (const ggml::Scheduler* scheduler = ggml::take_last_scheduler())
    context.scheduler.store(scheduler, std::memory_order_relaxed);
  const ggml::QueuedWork work = ggml::take_queued_work();
  if (work.backend != nullptr && end.failed == 0) {
    context.pending = {end, work};
    context.is_pending.store(true, std::memory_order_release);
  } else {
    ggml::finish_queued_work(work, end.time);
    end_phase(end);
  }
}

// Finds the context, and adds it now if its creation was not seen.
[[gnu::hot]] Context* context_for(EngineContext* engine, const Call& call) {
  Context* context = find_context(engine);
  if (context != nullptr || engine == nullptr) return context;
  context = add_context(engine, call.function());
  if (context == nullptr) return nullptr;
  context->has_unseen_past = true;
  record_settings(*context);
  return context;
}

template <bool Encodes>
void on_evaluate(Call& call, EngineContext* engine, ByValue batch) {
  if (const Context* context = context_for(engine, call))
    evaluate(call, engine, context->library.read_batch(call, batch), Encodes);
}

// llama.rn's link-time optimisation inlines llama_decode and llama_encode. The methods that they
// call keep their slots.
template <bool Encodes>
void on_evaluating_method(Call& call, EngineContext* engine, const Batch* batch) {
  if (const Context* context = context_for(engine, call))
    evaluate(call, engine, context->library.has_known_batch ? batch : nullptr, Encodes);
}

void on_set_warmup(Call&, EngineContext* engine, std::uint8_t warmup) {
  if (Context* context = find_context(engine)) context->told_to_warm_up = warmup != 0;
}

Context* context_of(const ggml::Scheduler* scheduler) {
  for (Context& context : contexts()) {
    if (context.scheduler.load(std::memory_order_relaxed) == scheduler && context.is_current())
      return &context;
  }
  return nullptr;
}

[[gnu::hot]] void on_wait(Call& call, ggml::Scheduler* scheduler) {
  Context* context = scheduler != nullptr ? context_of(scheduler) : nullptr;
  if (context == nullptr || !context->is_pending.load(std::memory_order_acquire)) return;
  const void* frame = __builtin_frame_address(0);
  if (current_call(frame) == nullptr) {
    // A back end may leave the last of the evaluation's work to be submitted here.
    const Ticks begin = now();
    enter_call({frame, context->pending.end.phase, abi::PhaseDetail::kHostOnly});
    call.run();
    leave_call();
    end_pending_evaluation(*context, begin);
  } else {
    call.run();
    end_pending_evaluation(*context);
  }
}

template <class Visit>
void with_context_of(const Memory* memory, Visit visit) {
  for (Context& context : contexts()) {
    if (memory != nullptr && context.memory.load(std::memory_order_relaxed) == memory &&
        context.is_current()) {
      visit(context);
    }
  }
}

void on_memory_clear(Call&, Memory* memory) {
  with_context_of(memory, [](Context& context) {
    context.sequences.clear();
    write_change(context.id, SequenceChange::kRemoved);
  });
}

void on_shift(Call&, Memory* memory, SequenceId sequence) {
  with_context_of(memory, [&](Context& context) {
    context.sequences.forget_positions();
    write_change(context.id, SequenceChange::kShifted, sequence);
  });
}

void on_copy(Call&, Memory* memory, SequenceId from, SequenceId to) {
  with_context_of(memory, [&](const Context& context) {
    write_change(context.id, SequenceChange::kCopied, to, from);
  });
}

bool starts_early() { return !starts_late; }

constexpr std::array kEvaluationTable = {
    hook<&on_evaluate<false>>("llama_decode"),
    hook<&on_evaluate<true>>("llama_encode"),
    hook<on_set_warmup>("llama_set_warmup"),
    hook<on_wait>("ggml_backend_sched_synchronize"),
    hook<on_memory_clear>("llama_memory_clear"),
    hook<on_shift>("llama_memory_seq_add"),
    hook<on_shift>("llama_memory_seq_div"),
    hook<on_copy>("llama_memory_seq_cp"),
    only_if(starts_early,
            hook<&on_evaluating_method<false>>("_ZN13llama_context6decodeERK11llama_batch",
                                               Level::kPhase, "librnllama")),
    only_if(starts_early,
            hook<&on_evaluating_method<true>>("_ZN13llama_context6encodeERK11llama_batch",
                                              Level::kPhase, "librnllama")),
    // A program that uses ctypes has long had the addresses of llama_decode and llama_encode.
    only_if([] { return starts_late; },
            hook<&on_evaluating_method<false>>("_ZN13llama_context6decodeERK11llama_batch")),
    only_if([] { return starts_late; },
            hook<&on_evaluating_method<true>>("_ZN13llama_context6encodeERK11llama_batch")),
};

}  // namespace

constinit const HookTable kEvaluationHooks = kEvaluationTable;

[[gnu::hot]] void evaluate(Call& call, EngineContext* engine, const Batch* batch, bool encodes) {
  const void* frame = __builtin_frame_address(0);
  if (batch != nullptr && batch->size <= 0) return;
  if (thread_contexts.evaluating != nullptr && current_call(frame) != nullptr) return;
  Context* context = context_for(engine, call);
  if (context == nullptr) return;
  may_be_in_unseen_call.store(false, std::memory_order_relaxed);
  end_pending_evaluation(*context);
  forget_fetched_logits();
  const Context* before = thread_contexts.last_evaluated;
  thread_contexts = {context, context, before != context ? before : thread_contexts.other};
  ggml::take_last_scheduler();

  const auto tokens = batch != nullptr ? static_cast<std::uint32_t>(batch->size) : 0;
  begin_step(context->id, tokens);
  const abi::PhaseDetail detail = kernel_detail();
  const Id phase = batch != nullptr ? begin_known_batch(*context, *batch, detail, encodes)
                                    : begin_unknown_batch(*context, detail);
  if (level() != Level::kOff) enter_call({frame, phase, detail});
  const bool failed = call.run<std::int32_t>() != 0;
  const Ticks end = now();
  leave_call();
  end_step();
  thread_contexts.evaluating = nullptr;
  context->logits_were_read = false;
  end_evaluation(*context, {.time = end,
                            .phase = phase,
                            .tokens = tokens,
                            .calls = 1,
                            .failed = failed,
                            .tokens_unknown = batch == nullptr});
  if (!failed) context->sequences.commit();
}

void skip_graphs_of_unseen_calls() {
  ggml::add_graph_reader([](const void*, ggml::Graph*) {
    return may_be_in_unseen_call.load(std::memory_order_relaxed)
               ? std::optional(ggml::GraphPhase{.detail = abi::PhaseDetail::kKernelsLeftOut})
               : std::nullopt;
  });
}

void expect_unseen_call() {
  const void* decode = find_anywhere("llama_decode");
  // A program that has the engine linked in makes no call that could be seen.
  may_be_in_unseen_call = decode != nullptr && *module_containing(decode).path() != '\0';
}

void end_last_evaluation() {
  if (thread_contexts.last_evaluated != nullptr)
    end_pending_evaluation(*thread_contexts.last_evaluated);
}

Context* evaluating_context() { return thread_contexts.evaluating; }

bool device_is_busy() {
  return thread_contexts.last_evaluated != nullptr &&
         thread_contexts.last_evaluated->is_pending.load(std::memory_order_relaxed);
}

}  // namespace lmprof::probe::llama
