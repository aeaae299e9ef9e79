#include "probe/engines/llama/evaluation.h"

#include "probe/engines/llama/engine.h"
#include "probe/engines/llama/sampling.h"
#include "probe/engines/llama/settings.h"
#include "probe/runtime/phases.h"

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

std::int32_t on_evaluate(std::int32_t (*real)(EngineContext*, Batch), EngineContext* engine,
                         Batch batch) {
  Evaluation evaluation(engine, reinterpret_cast<const void*>(real), batch,
                        __builtin_frame_address(0));
  return evaluation.finish(real(engine, batch));
}

void on_set_warmup(void (*real)(EngineContext*, bool), EngineContext* engine, bool warmup) {
  real(engine, warmup);
  if (Context* context = find_context(engine)) context->told_to_warm_up = warmup;
}

Context* context_of(const ggml::Scheduler* scheduler) {
  for (Context& context : contexts()) {
    if (context.scheduler.load(std::memory_order_relaxed) == scheduler) return &context;
  }
  return nullptr;
}

void on_wait(void (*real)(ggml::Scheduler*), ggml::Scheduler* scheduler) {
  Context* context = scheduler != nullptr ? context_of(scheduler) : nullptr;
  if (context == nullptr) return real(scheduler);
  const void* frame = __builtin_frame_address(0);
  if (context->is_pending.load(std::memory_order_acquire) && current_call(frame) == nullptr) {
    // A back end may leave the last of the evaluation's work to be submitted here.
    const Ticks begin = now();
    enter_call({frame, context->pending.end.phase, abi::PhaseDetail::kHostOnly});
    real(scheduler);
    leave_call();
    end_pending_evaluation(*context, begin);
  } else {
    real(scheduler);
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

void on_memory_clear(void (*real)(Memory*, bool), Memory* memory, bool data) {
  real(memory, data);
  with_context_of(memory, [](Context& context) {
    context.sequences.clear();
    context.bench_test.on_memory_cleared();
  });
}

void on_shift(void (*real)(Memory*, SequenceId, Position, Position, std::int32_t), Memory* memory,
              SequenceId sequence, Position from, Position to, std::int32_t amount) {
  real(memory, sequence, from, to, amount);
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

[[gnu::hot]] Evaluation::Evaluation(EngineContext* engine, const void* real, const Batch& batch,
                                    const void* frame) {
  if (engine == nullptr || batch.size <= 0) return;
  if (this_thread.evaluating != nullptr && current_call(frame) != nullptr) return;
  context_ = find_context(engine);
  if (context_ == nullptr) {
    context_ = add_context(engine, real);
    if (context_ == nullptr) return;
    record_settings(*context_);
  }
  end_pending_evaluation(*context_);
  forget_fetched_logits();
  this_thread = {context_, context_};
  ggml::take_last_scheduler();

  // Sequences are followed at every level, so that recording can resume at any token.
  const std::span<Slice> slices = context_->sequences.slice(batch, next_position(*context_, batch));
  const bool warmup = is_warmup(*context_, batch);
  tokens_ = static_cast<std::uint32_t>(batch.size);
  const BenchTest::BatchFacts facts{.largest_size = context_->batch_size,
                                    .is_first = !context_->has_evaluated,
                                    .has_one_token_each = slices.size() == tokens_};
  context_->has_evaluated = context_->has_evaluated || !warmup;
  const Level wanted = std::min(level(), session().hooks);
  if (wanted == Level::kOff) return;

  std::array<abi::SequenceTokens, kMaxSequences> parts;
  NameId name = 0;
  for (std::size_t index = 0; index < slices.size(); ++index) {
    Slice& slice = slices[index];
    const NameId phase = phase_of(*context_, slice, facts, warmup).id();
    const bool is_prompt = phase == phase_names::prefill.id();
    parts[index] = {slice.sequence, slice.position, slice.tokens, phase,
                    is_prompt ? context_->prompts.count_repeated(context_->id, batch, slice) : 0};
    name = name == 0 || name == phase ? phase : phase_names::mixed.id();
  }
  const auto detail =
      wanted == Level::kKernel ? abi::PhaseDetail::kKernels : abi::PhaseDetail::kKernelsLeftOut;
  end_lingering_phase();
  phase_ = begin_phase({.time = now(), .context = context_->id, .name = name, .detail = detail},
                       {parts.data(), slices.size()});
  enter_call({frame, phase_, detail});
}

[[gnu::hot]] std::int32_t Evaluation::finish(std::int32_t status) {
  if (context_ == nullptr) return status;
  const abi::PhaseEndRecord end{
      .time = now(), .phase = phase_, .tokens = tokens_, .calls = 1, .failed = status != 0};
  leave_call();
  this_thread.evaluating = nullptr;
  // The only link from a context to its scheduler, which is all that a wait names.
  if (const ggml::Scheduler* scheduler = ggml::take_last_scheduler())
    context_->scheduler.store(scheduler, std::memory_order_relaxed);
  const ggml::QueuedWork work = ggml::take_queued_work();
  if (work.backend != nullptr && status == 0) {
    context_->pending = {end, work};
    context_->is_pending.store(true, std::memory_order_release);
  } else {
    ggml::finish_queued_work(work, end.time);
    end_phase(end);
  }
  if (status == 0) {
    context_->sequences.commit(tokens_ >= context_->batch_size && program_has_sampler());
  }
  return status;
}

Context* evaluating_context() { return this_thread.evaluating; }

bool device_is_busy() {
  return this_thread.last_evaluated != nullptr &&
         this_thread.last_evaluated->is_pending.load(std::memory_order_relaxed);
}

}  // namespace lmprof::probe::llama
