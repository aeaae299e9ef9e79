// Follows ggml's buffers, and records how much memory each back end holds for weights, for the KV
// cache and for computing.
#include <algorithm>

#include "probe/engines/ggml/engine.h"
#include "probe/hooks/renamed_ggml.h"
#include "probe/runtime/late_start.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::ggml {
namespace {

struct Buffer;

constinit StaticName weights_name{"weights"};
constinit StaticName kv_cache{"KV cache"};
constinit StaticName compute_buffers{"compute buffers"};

struct Known {
  std::atomic<const Buffer*> buffer;
  std::atomic<NameId> use;
  std::atomic<NameId> backend;
  std::atomic<std::size_t> bytes;
};
std::array<Known, 256> known_buffers;

struct ThreadBuffers {
  const Buffer* last_for_tensors;
  bool is_setting_use;
};
thread_local constinit ThreadBuffers thread_buffers{};

// Writes the total for one use and back end. It is called before and after each change, so that a
// chart shows a step and not a slope.
void write_total(NameId use, NameId backend) {
  std::size_t total = 0;
  for (const Known& known : known_buffers)
    total += known.use == use && known.backend == backend ? known.bytes.load() : 0;
  const Ticks time = now();
  emit(abi::Priority::kPhase, time,
       abi::CounterRecord{time, static_cast<double>(total), use, intern("B"), backend});
}

void resize(Known& known, std::size_t bytes) {
  write_total(known.use, known.backend);
  known.bytes = bytes;
  write_total(known.use, known.backend);
}

Known* find(const Buffer* buffer) {
  const auto found = std::find_if(known_buffers.begin(), known_buffers.end(),
                                  [&](const Known& known) { return known.buffer == buffer; });
  return found != known_buffers.end() ? &*found : nullptr;
}

void remember(Buffer* buffer, StaticName& use, const void* any_ggml_function) {
  // The totals would lack the buffers that were there before.
  if (starts_late) return;
  const Module module = module_containing(any_ggml_function);
  std::size_t (*size_of)(Buffer*) = nullptr;
  const char* (*name_of)(Buffer*) = nullptr;
  if (buffer == nullptr || find(buffer) != nullptr ||
      !bind_ggml(module, "ggml_backend_buffer_get_size", size_of) ||
      !bind_ggml(module, "ggml_backend_buffer_name", name_of) || size_of(buffer) == 0) {
    return;
  }
  for (Known& known : known_buffers) {
    const Buffer* free = nullptr;
    if (!known.buffer.compare_exchange_strong(free, buffer)) continue;
    known.use = use.id();
    known.backend = intern(name_of(buffer));
    return resize(known, size_of(buffer));
  }
  note("More than 256 ggml buffers were alive at once, so the split of memory lacks some.");
}

void on_set_use(Call& call, Buffer* buffer, int use) {
  constexpr int kWeights = 1;
  constexpr int kCompute = 2;
  // A buffer that is made of several passes the call on to each part. Only the outer call counts.
  if (thread_buffers.is_setting_use) return;
  thread_buffers.is_setting_use = true;
  call.run();
  thread_buffers.is_setting_use = false;
  if (use == kWeights || use == kCompute)
    remember(buffer, use == kWeights ? weights_name : compute_buffers, call.function());
}

void on_allocate_tensors(Call& call) { thread_buffers.last_for_tensors = call.run<Buffer*>(); }

// ggml has no usage value for a KV cache. But only a cache's buffer is cleared right after its
// tensors are allocated, which identifies it.
void on_clear(Call& call, Buffer* buffer) {
  call.run();
  if (buffer != thread_buffers.last_for_tensors) return;
  thread_buffers.last_for_tensors = nullptr;
  remember(buffer, kv_cache, call.function());
}

void on_free(Call&, Buffer* buffer) {
  if (buffer == thread_buffers.last_for_tensors) thread_buffers.last_for_tensors = nullptr;
  if (Known* known = buffer != nullptr ? find(buffer) : nullptr) {
    resize(*known, 0);
    known->buffer = nullptr;
  }
}

constexpr char kFreeBuffer[] = "ggml_backend_buffer_free";

constexpr std::array kBufferTable = {
    // Buffers whose end is not seen would add up to more than was ever there.
    only_with(kFreeBuffer, hook<on_set_use>("ggml_backend_buffer_set_usage")),
    hook<on_allocate_tensors>("ggml_backend_alloc_ctx_tensors_from_buft"),
    only_with(kFreeBuffer, hook<on_clear>("ggml_backend_buffer_clear")),
    hook<on_free>("ggml_backend_buffer_free"),
};

}  // namespace

constinit const HookTable kBufferHooks = kBufferTable;

}  // namespace lmprof::probe::ggml
