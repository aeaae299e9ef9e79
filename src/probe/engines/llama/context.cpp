// A fixed table with the probe's state for each live llama_context.
#include "probe/engines/llama/context.h"

#include <utility>

#include "probe/runtime/atomics.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::llama {
namespace {

// constinit, because a constructor would touch 2 MB at the start of every process.
constinit std::array<Context, 128> all_contexts{};
std::atomic<std::size_t> in_use_below = 0;

void start(Context& context, const EngineContext* engine, const void* any_library_function) {
  context.id = new_id();
  context.scheduler = nullptr;
  context.is_pending = false;
  context.library = Library(any_library_function);
  const Library& library = context.library;
  context.memory = library.memory_of != nullptr ? library.memory_of(engine) : nullptr;
  const Model* model = library.model_of != nullptr ? library.model_of(engine) : nullptr;
  const Vocabulary* none = nullptr;
  context.vocabulary =
      model != nullptr ? call_or(library, "llama_model_get_vocab", none, model) : none;
  context.marks = {};
  if (context.vocabulary != nullptr) {
    context.marks = {0, call_or(library, "llama_vocab_bos", Token{0}, context.vocabulary),
                     call_or(library, "llama_vocab_eos", Token{0}, context.vocabulary)};
  }
  context.has_encoder = model != nullptr &&
                        call_or(library, "llama_model_has_encoder", false, model) &&
                        call_or(library, "llama_model_has_decoder", false, model);
  context.told_to_warm_up = context.logits_were_read = context.attention_is_known = false;
  context.had_unknown_batch = context.has_unseen_past = false;
  context.threads = context.batch_threads = 0;
  context.sequences.clear();
}

Context* entry_of(const EngineContext* engine) {
  for (Context& context : contexts()) {
    if (context.engine.load(std::memory_order_relaxed) == engine) return &context;
  }
  return nullptr;
}

// An entry of an earlier recording is the last resort, since its call may still be running.
Context* take_entry(const EngineContext* engine) {
  for (std::size_t index = 0; index < all_contexts.size(); ++index) {
    Context& context = all_contexts[index];
    const EngineContext* free = nullptr;
    if (!context.engine.compare_exchange_strong(free, engine)) continue;
    context.recording = own_recording();
    raise_to(in_use_below, index + 1);
    return &context;
  }
  for (Context& context : all_contexts) {
    if (context.recording.exchange(own_recording()) == own_recording()) continue;
    context.engine = engine;
    return &context;
  }
  return nullptr;
}

}  // namespace

std::span<Context> contexts() {
  return {all_contexts.data(), in_use_below.load(std::memory_order_relaxed)};
}

[[gnu::hot]] Context* find_context(const EngineContext* engine) {
  Context* context = engine != nullptr ? entry_of(engine) : nullptr;
  return context != nullptr && context->is_current() ? context : nullptr;
}

Context* add_context(const EngineContext* engine, const void* any_library_function) {
  if (!takes_part()) return nullptr;
  if (Context* stale = entry_of(engine)) remove_context(*stale);
  Context* context = take_entry(engine);
  if (context != nullptr) {
    start(*context, engine, any_library_function);
  } else {
    note("More than 128 llama.cpp contexts were alive at once; the later ones were not observed.");
  }
  return context;
}

void remove_context(Context& context) {
  write_change(context.id, SequenceChange::kFreed);
  context.scheduler = nullptr;
  context.memory = nullptr;
  context.is_pending = false;
  context.engine = nullptr;
}

void end_pending_evaluation(Context& context, Ticks wait_begin) {
  if (!context.is_pending.load(std::memory_order_acquire) || !context.is_pending.exchange(false)) {
    return;
  }
  PendingEvaluation& pending = context.pending;
  const Ticks returned = std::exchange(pending.end.time, now());
  if (pending.end.phase != 0) {
    emit(abi::Priority::kPhase, pending.end.time,
         abi::SpanRecord{.begin = returned,
                         .end = wait_begin != 0 ? wait_begin : pending.end.time,
                         .phase = pending.end.phase,
                         .kind = abi::SpanKind::kResultUnclaimed});
  }
  ggml::finish_queued_work(pending.work, pending.end.time);
  end_phase(pending.end);
}

}  // namespace lmprof::probe::llama
