// What the probe remembers of each llama_context. It needs no lock, because llama.cpp allows only
// one thread at a time to use a context.
#pragma once

#include <atomic>
#include <span>

#include "probe/engines/ggml/splits.h"
#include "probe/engines/llama/sequences.h"
#include "probe/runtime/prompt_history.h"

namespace lmprof::probe::llama {

// An evaluation whose call has returned while a device still works on it.
struct PendingEvaluation {
  abi::PhaseEndRecord end;
  ggml::QueuedWork work;
};

struct Context {
  std::atomic<const EngineContext*> engine;  // null while the entry is free
  std::atomic<const ggml::Scheduler*> scheduler;
  std::atomic<Memory*> memory;
  std::atomic<bool> is_pending;
  PendingEvaluation pending;

  std::atomic<std::uint32_t> recording;  // the one that it was seen in
  Id id;
  Library library;
  const Vocabulary* vocabulary;
  std::array<Token, 3> marks;  // the tokens that a warm-up is made of: 0, BOS and EOS
  bool has_encoder;            // the model has both an encoder and a decoder
  bool told_to_warm_up;
  bool logits_were_read;  // since its last batch
  bool had_unknown_batch;
  bool has_unseen_past;  // it was first seen at a batch, and that is its latest
  bool attention_is_known;
  std::int32_t threads;
  std::int32_t batch_threads;
  Sequences sequences;
  std::array<PromptFollower, kMaxSequences> prompts;

  // Between two recordings the context may have been freed, and another made at its address.
  bool is_current() const { return recording.load(std::memory_order_relaxed) == own_recording(); }
};

// All entries of the table that have ever been used. Those in use now have `engine` set.
std::span<Context> contexts();

// Null for a context whose creation was not seen.
Context* find_context(const EngineContext* engine);
// Null, with a note, when too many are alive.
Context* add_context(const EngineContext* engine, const void* any_library_function);
void remove_context(Context& context);

// Ends the phase of an evaluation that a device was still working on, if there is one. `wait_begin`
// is when the program began to wait for it, if it did.
void end_pending_evaluation(Context& context, Ticks wait_begin = 0);

}  // namespace lmprof::probe::llama
