// Newer releases evaluate an opaque batch with llama_process. The probe keeps a plain copy of each
// such batch by watching the calls that fill it.
#include <sys/mman.h>

#include "probe/engines/llama/engine.h"
#include "probe/engines/llama/evaluation.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::llama {
namespace {

struct BatchExt;

// llama_embd.
struct Embedding {
  const float* data;
  std::size_t rows;
  std::size_t width;
};

constexpr std::size_t kMaxTokens = 1 << 18;

// Mapped on first use; only the pages that a batch reaches cost memory.
struct Columns {
  std::array<Token, kMaxTokens> tokens;
  std::array<Position, kMaxTokens> positions;
  std::array<SequenceId, kMaxTokens> sequence_ids;
  std::array<const SequenceId*, kMaxTokens> sequences;
  std::array<std::int8_t, kMaxTokens> outputs;
};

struct Copy {
  std::atomic<const BatchExt*> batch;
  Columns* columns;
  std::int32_t size;
};

std::array<Copy, 256> copies;

Copy* find_copy(const BatchExt* batch) {
  for (Copy& copy : copies) {
    if (copy.batch.load(std::memory_order_relaxed) == batch)
      return batch != nullptr ? &copy : nullptr;
  }
  return nullptr;
}

Columns* columns_at(const BatchExt* batch, std::int32_t index) {
  const Copy* copy = find_copy(batch);
  return copy != nullptr && index >= 0 && index < copy->size ? copy->columns : nullptr;
}

BatchExt* on_create(BatchExt* (*real)(EngineContext*), EngineContext* engine) {
  BatchExt* batch = real(engine);
  if (batch == nullptr) return batch;
  const KeepErrno keep_errno;
  for (Copy& copy : copies) {
    const BatchExt* free = nullptr;
    if (!copy.batch.compare_exchange_strong(free, batch)) continue;
    copy.size = 0;
    if (copy.columns == nullptr) {
      void* memory = mmap(nullptr, sizeof(Columns), PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
      if (memory != MAP_FAILED) copy.columns = static_cast<Columns*>(memory);
    }
    break;
  }
  return batch;
}

void on_free(void (*real)(BatchExt*), BatchExt* batch) {
  if (Copy* copy = find_copy(batch)) copy->batch.store(nullptr);
  real(batch);
}

void on_clear(void (*real)(BatchExt*), BatchExt* batch) {
  if (Copy* copy = find_copy(batch)) copy->size = 0;
  real(batch);
}

std::int32_t added(const BatchExt* batch, std::int32_t index, SequenceId sequence, Token token) {
  Copy* copy = find_copy(batch);
  const auto row = static_cast<std::size_t>(index);
  if (copy == nullptr || copy->columns == nullptr || row >= kMaxTokens) return index;
  Columns& columns = *copy->columns;
  columns.tokens[row] = token;
  columns.positions[row] = kUnknownPosition;
  columns.sequence_ids[row] = sequence;
  columns.sequences[row] = &columns.sequence_ids[row];
  columns.outputs[row] = 0;
  copy->size = index + 1;
  return index;
}

std::int32_t on_add_token(std::int32_t (*real)(BatchExt*, SequenceId, Token), BatchExt* batch,
                          SequenceId sequence, Token token) {
  return added(batch, real(batch, sequence, token), sequence, token);
}

template <class... Rest>
std::int32_t on_add(std::int32_t (*real)(BatchExt*, SequenceId, Rest...), BatchExt* batch,
                    SequenceId sequence, Rest... rest) {
  return added(batch, real(batch, sequence, rest...), sequence, -1);
}

bool on_set_position(bool (*real)(BatchExt*, std::int32_t, const Position*), BatchExt* batch,
                     std::int32_t index, const Position* position) {
  const bool accepted = real(batch, index, position);
  if (Columns* columns = accepted ? columns_at(batch, index) : nullptr) {
    columns->positions[static_cast<std::size_t>(index)] = *position;
  }
  return accepted;
}

bool on_set_output(bool (*real)(BatchExt*, std::int32_t, bool), BatchExt* batch, std::int32_t index,
                   bool wanted) {
  if (Columns* columns = columns_at(batch, index)) {
    columns->outputs[static_cast<std::size_t>(index)] = wanted ? 1 : 0;
  }
  return real(batch, index, wanted);
}

std::int32_t on_process(std::int32_t (*real)(EngineContext*, int, BatchExt*), EngineContext* engine,
                        int type, BatchExt* batch) {
  const Copy* copy = find_copy(batch);
  if (copy == nullptr || copy->columns == nullptr) {
    note("A llama.cpp batch was built out of lmprof's sight, so its evaluation has no phase.");
    return real(engine, type, batch);
  }
  const Columns& columns = *copy->columns;
  const Batch plain{.size = copy->size,
                    .tokens = columns.tokens.data(),
                    .positions = columns.positions.data(),
                    .sequences = columns.sequences.data(),
                    .outputs = columns.outputs.data()};
  Evaluation evaluation(engine, reinterpret_cast<const void*>(real), plain,
                        __builtin_frame_address(0));
  return evaluation.finish(real(engine, type, batch));
}

constexpr std::array kHooks = {
    hook<on_create>("llama_batch_ext_init"),
    hook<on_free>("llama_batch_ext_free"),
    hook<on_clear>("llama_batch_ext_clear"),
    hook<on_add_token>("llama_batch_ext_add_token"),
    hook<&on_add<>>("llama_batch_ext_add"),
    hook<&on_add<Embedding>>("llama_batch_ext_add_embd"),
    hook<&on_add<std::int32_t>>("llama_batch_ext_add_embd_row"),
    hook<on_set_position>("llama_batch_ext_set_pos"),
    hook<on_set_output>("llama_batch_ext_set_output_logits"),
    hook<on_set_output>("llama_batch_ext_set_output_embd"),
    hook<on_process>("llama_process"),
};

}  // namespace

constinit const HookTable kBatchExtHooks = kHooks;

}  // namespace lmprof::probe::llama
