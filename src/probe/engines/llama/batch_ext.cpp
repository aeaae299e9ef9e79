// Newer llama.cpp releases evaluate an opaque batch with llama_process. The probe keeps a plain
// copy of each such batch by watching the calls that fill it.
#include "probe/engines/llama/engine.h"
#include "probe/engines/llama/evaluation.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/late_start.h"
#include "probe/runtime/own_memory.h"

namespace lmprof::probe::llama {
namespace {

struct BatchExt;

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

constinit std::array<Copy, 256> copies{};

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

void add_copy(const BatchExt* batch) {
  if (batch == nullptr || !takes_part()) return;
  const KeepErrno keep_errno;
  for (Copy& copy : copies) {
    const BatchExt* free = nullptr;
    if (!copy.batch.compare_exchange_strong(free, batch)) continue;
    copy.size = 0;
    if (copy.columns == nullptr)
      copy.columns = static_cast<Columns*>(map_own_memory(sizeof(Columns)));
    return;
  }
}

void on_create(Call& call) { add_copy(call.run<BatchExt*>()); }

void on_batch_free(Call&, BatchExt* batch) {
  if (Copy* copy = find_copy(batch)) copy->batch.store(nullptr);
}

void on_clear(Call&, BatchExt* batch) {
  if (Copy* copy = find_copy(batch)) {
    copy->size = 0;
  } else if (starts_late) {
    add_copy(batch);
  }
}

void on_add_token(Call& call, BatchExt* batch, SequenceId sequence, Token token) {
  const auto index = call.run<std::int32_t>();
  Copy* copy = find_copy(batch);
  const auto row = static_cast<std::size_t>(index);
  if (copy == nullptr || copy->columns == nullptr || row >= kMaxTokens) return;
  Columns& columns = *copy->columns;
  columns.tokens[row] = token;
  columns.positions[row] = kUnknownPosition;
  columns.sequence_ids[row] = sequence;
  columns.sequences[row] = &columns.sequence_ids[row];
  columns.outputs[row] = 0;
  copy->size = index + 1;
}

void on_add(Call& call, BatchExt* batch, SequenceId sequence) {
  on_add_token(call, batch, sequence, -1);
}

void on_add_embedding(Call& call, BatchExt* batch, SequenceId sequence, ByValue /*embedding*/) {
  on_add(call, batch, sequence);
}

void on_set_position(Call& call, BatchExt* batch, std::int32_t index, const Position* position) {
  const bool accepted = call.run<std::uint8_t>() != 0;
  if (Columns* columns = accepted && is_readable(position) ? columns_at(batch, index) : nullptr) {
    columns->positions[static_cast<std::size_t>(index)] = *position;
  }
}

void on_set_output(Call&, BatchExt* batch, std::int32_t index, std::uint8_t wanted) {
  if (Columns* columns = columns_at(batch, index)) {
    columns->outputs[static_cast<std::size_t>(index)] = wanted != 0 ? 1 : 0;
  }
}

void on_process(Call& call, EngineContext* engine, int type, BatchExt* batch) {
  const bool encodes = type == 0;  // LLAMA_PROCESS_TYPE_ENCODE
  const Copy* copy = find_copy(batch);
  // It was filled before the hooks arrived.
  if (copy == nullptr && starts_late) return;
  if (copy == nullptr || copy->columns == nullptr) return evaluate(call, engine, nullptr, encodes);
  const Columns& columns = *copy->columns;
  const Batch plain{.size = copy->size,
                    .tokens = columns.tokens.data(),
                    .positions = columns.positions.data(),
                    .sequences = columns.sequences.data(),
                    .outputs = columns.outputs.data()};
  // A batch that seems empty was filled by a function that has no hook.
  evaluate(call, engine, plain.size > 0 ? &plain : nullptr, encodes);
}

constexpr std::array kBatchExtTable = {
    hook<on_create>("llama_batch_ext_init"),
    hook<on_batch_free>("llama_batch_ext_free"),
    hook<on_clear>("llama_batch_ext_clear"),
    hook<on_add_token>("llama_batch_ext_add_token"),
    hook<on_add>("llama_batch_ext_add"),
    hook<on_add_embedding>("llama_batch_ext_add_embd"),
    hook<on_add>("llama_batch_ext_add_embd_row"),
    hook<on_set_position>("llama_batch_ext_set_pos"),
    hook<on_set_output>("llama_batch_ext_set_output_logits"),
    hook<on_set_output>("llama_batch_ext_set_output_embd"),
    hook<on_process>("llama_process"),
};

}  // namespace

constinit const HookTable kBatchExtHooks = kBatchExtTable;

void forget_opaque_batches() {
  for (Copy& copy : copies) copy.batch = nullptr;
}

}  // namespace lmprof::probe::llama
