#include "probe/engines/llama/evaluation.h"

#include <utility>

#include "probe/engines/llama/engine.h"
#include "probe/engines/llama/sampling.h"
#include "probe/engines/llama/settings.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::llama {
namespace {

struct ThreadState {
  Context* evaluating;
  Context* last_evaluated;
};

thread_local constinit ThreadState this_thread{};

Position next_position(const Context& context, const Batch& batch) {
  Memory* memory = context.memory.load(std::memory_order_relaxed);
  if (batch.positions != nullptr || context.library.last_position == nullptr) {
    return kUnknownPosition;
  }
  return memory != nullptr ? context.library.last_position(memory, 0) + 1 : 0;
}

// Some releases announce the warm-up and some don't. All evaluate the same two tokens in it, and
// the server then tries out the memory with two zeros.
bool is_warmup(const Context& context, const Batch& batch) {
  if (context.told_to_warm_up) return true;
  if (context.has_evaluated || batch.size != 2 || batch.tokens == nullptr) return false;
  const std::array tokens = {batch.tokens[0], batch.tokens[1]};
  return tokens == context.warmup_tokens || tokens == std::array<Token, 2>{0, 0};
}

StaticName& phase_of(const Context& context, Slice& slice, const BenchTest::BatchFacts& batch,
                     bool warmup) {
  static constinit StaticName depth_fill{"depth-fill"};
  using Part = BenchTest::Part;
  const std::optional<Part> part = context.bench_test.part_of(slice, batch);
  if (part) slice.generated = part == Part::kGeneration;
  if (part ? part == Part::kWarmup : warmup) return phase_names::warmup;
  if (part == Part::kDepthFill) return depth_fill;
  return slice.generated ? phase_names::decode : phase_names::prefill;
}

Id begin_evaluation(const Context& context, NameId name, abi::PhaseDetail detail,
                    std::span<const abi::SequenceTokens> parts) {
  end_lingering_phase();
  return begin_phase({.time = now(), .context = context.id, .name = name, .detail = detail}, parts);
}

[[gnu::hot]] Id begin_known_batch(Context& context, const Batch& batch, abi::PhaseDetail detail) {
  // Sequences are followed at every level, so that recording can resume at any token.
  const std::span<Slice> slices = context.sequences.slice(batch, next_position(context, batch));
  const bool warmup = is_warmup(context, batch);
  const BenchTest::BatchFacts facts{.largest_size = context.batch_size,
                                    .is_first = !context.has_evaluated,
                                    .has_one_token_each = std::ssize(slices) == batch.size};
  context.has_evaluated = context.has_evaluated || !warmup;
  if (level() == Level::kOff) return 0;

  std::array<abi::SequenceTokens, kMaxSequences> parts;
  NameId name = 0;
  for (std::size_t index = 0; index < slices.size(); ++index) {
    Slice& slice = slices[index];
    const NameId phase = phase_of(context, slice, facts, warmup).id();
    const bool is_prompt = phase == phase_names::prefill.id();
    parts[index] = {slice.sequence, slice.position, slice.tokens, phase,
                    is_prompt ? context.prompts.count_repeated(context.id, batch, slice) : 0};
    name = name == 0 || name == phase ? phase : phase_names::mixed.id();
  }
  return begin_evaluation(context, name, detail, {parts.data(), slices.size()});
}

Id begin_unknown_batch(Context& context, abi::PhaseDetail detail) {
  static constinit StaticName name{"evaluate"};
  if (!std::exchange(context.had_unknown_batch, true)) {
    note(
        "lmprof can't read this llama.cpp's batches, so their tokens are unknown. Each call is "
        "timed as a phase called evaluate.");
  }
  context.sequences.clear();
  return level() != Level::kOff ? begin_evaluation(context, name.id(), detail, {}) : 0;
}

[[gnu::hot]] void end_evaluation(Context& context, const abi::PhaseEndRecord& end) {
  // The only link from a context to its scheduler, which is all that a wait names.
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

// One whose creation was not seen is added here.
Context* context_for(EngineContext* engine, const Call& call) {
  Context* context = find_context(engine);
  if (context != nullptr || engine == nullptr) return context;
  context = add_context(engine, call.function());
  if (context != nullptr) record_settings(*context);
  return context;
}

void on_evaluate(Call& call, EngineContext* engine, ByValue batch) {
  if (const Context* context = context_for(engine, call))
    evaluate(call, engine, context->library.read_batch(call, batch));
}

void on_set_warmup(Call&, EngineContext* engine, std::uint8_t warmup) {
  if (Context* context = find_context(engine)) context->told_to_warm_up = warmup != 0;
}

Context* context_of(const ggml::Scheduler* scheduler) {
  for (Context& context : contexts()) {
    if (context.scheduler.load(std::memory_order_relaxed) == scheduler) return &context;
  }
  return nullptr;
}

void on_wait(Call& call, ggml::Scheduler* scheduler) {
  Context* context = scheduler != nullptr ? context_of(scheduler) : nullptr;
  if (context == nullptr) return;
  const void* frame = __builtin_frame_address(0);
  if (context->is_pending.load(std::memory_order_acquire) && current_call(frame) == nullptr) {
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
  // The engine also waits inside an evaluation, which says nothing about the program.
  if (context != this_thread.evaluating) context->sequences.mark_awaited();
}

template <class Visit>
void with_context_of(const Memory* memory, Visit visit) {
  for (Context& context : contexts()) {
    if (memory != nullptr && context.memory.load(std::memory_order_relaxed) == memory) {
      visit(context);
    }
  }
}

void on_memory_clear(Call&, Memory* memory) {
  with_context_of(memory, [](Context& context) {
    context.sequences.clear();
    context.bench_test.on_memory_cleared();
  });
}

void on_shift(Call&, Memory* memory) {
  with_context_of(memory, [](Context& context) { context.sequences.forget_positions(); });
}

constexpr std::array kHooks = {
    hook<on_evaluate>("llama_decode"),           hook<on_evaluate>("llama_encode"),
    hook<on_set_warmup>("llama_set_warmup"),     hook<on_wait>("ggml_backend_sched_synchronize"),
    hook<on_memory_clear>("llama_memory_clear"), hook<on_shift>("llama_memory_seq_add"),
    hook<on_shift>("llama_memory_seq_div"),
};

}  // namespace

constinit const HookTable kEvaluationHooks = kHooks;

[[gnu::hot]] void evaluate(Call& call, EngineContext* engine, const Batch* batch) {
  const void* frame = __builtin_frame_address(0);
  if (batch != nullptr && batch->size <= 0) return;
  if (this_thread.evaluating != nullptr && current_call(frame) != nullptr) return;
  Context* context = context_for(engine, call);
  if (context == nullptr) return;
  end_pending_evaluation(*context);
  forget_fetched_logits();
  this_thread = {context, context};
  ggml::take_last_scheduler();

  const Level wanted = std::min(level(), session().hooks);
  const auto detail =
      wanted == Level::kKernel ? abi::PhaseDetail::kKernels : abi::PhaseDetail::kKernelsLeftOut;
  const auto tokens = batch != nullptr ? static_cast<std::uint32_t>(batch->size) : 0;
  const Id phase = batch != nullptr ? begin_known_batch(*context, *batch, detail)
                                    : begin_unknown_batch(*context, detail);
  if (wanted != Level::kOff) enter_call({frame, phase, detail});
  const bool failed = call.run<std::int32_t>() != 0;
  const Ticks end = now();
  leave_call();
  this_thread.evaluating = nullptr;
  end_evaluation(*context, {.time = end,
                            .phase = phase,
                            .tokens = tokens,
                            .calls = 1,
                            .failed = failed,
                            .tokens_unknown = batch == nullptr});
  if (!failed) context->sequences.commit(tokens >= context->batch_size && program_has_sampler());
}

Context* evaluating_context() { return this_thread.evaluating; }

bool device_is_busy() {
  return this_thread.last_evaluated != nullptr &&
         this_thread.last_evaluated->is_pending.load(std::memory_order_relaxed);
}

}  // namespace lmprof::probe::llama
