// The load phase: reading a model and making a context for it.
#include "probe/engines/ggml/loading.h"

#include <cstring>

#include "probe/engines/llama/context.h"
#include "probe/engines/llama/engine.h"
#include "probe/engines/llama/settings.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::llama {
namespace {

using ggml::as_load_phase;
using ggml::Params;

struct LoadedModel {
  const Model* model;
  NameId file_name;
};

thread_local constinit LoadedModel last_loaded{};

Model* remember(Model* model, const char* path) {
  if (model != nullptr && path != nullptr) last_loaded = {model, intern(ggml::file_name_in(path))};
  return model;
}

Model* on_load_file(Model* (*real)(const char*, Params), const char* path, Params params) {
  return remember(as_load_phase(__builtin_frame_address(0), [&] { return real(path, params); }),
                  path);
}

Model* on_load_stream(Model* (*real)(void*, Params), void* stream, Params params) {
  return as_load_phase(__builtin_frame_address(0), [&] { return real(stream, params); });
}

Model* on_load_splits(Model* (*real)(const char**, std::size_t, Params), const char** paths,
                      std::size_t count, Params params) {
  return remember(
      as_load_phase(__builtin_frame_address(0), [&] { return real(paths, count, params); }),
      count > 0 ? paths[0] : nullptr);
}

EngineContext* on_create_context(EngineContext* (*real)(Model*, Params), Model* model,
                                 Params params) {
  std::uint32_t requested_size;  // the first field in every release
  std::memcpy(&requested_size, params.bytes(), sizeof(requested_size));
  EngineContext* engine =
      as_load_phase(__builtin_frame_address(0), [&] { return real(model, params); });
  Context* context =
      engine != nullptr ? add_context(engine, reinterpret_cast<const void*>(real)) : nullptr;
  if (context == nullptr) return engine;
  context->bench_test = BenchTest::of_this_process(requested_size);
  record_settings(*context);
  if (requested_size > 0)
    set_property(context->id, "settings.requested_context_size", requested_size);
  if (last_loaded.model == model) {
    emit(abi::Room::kPhase, now(),
         abi::PropertyRecord{
             .context = context->id, .key = intern("model.file"), .text = last_loaded.file_name});
  }
  return engine;
}

void on_free_context(void (*real)(EngineContext*), EngineContext* engine) {
  if (Context* context = find_context(engine)) {
    end_pending_evaluation(*context);
    remove_context(*context);
  }
  real(engine);
}

constexpr std::array kHooks = {
    hook<on_load_file>("llama_model_load_from_file"),
    hook<on_load_file>("llama_load_model_from_file"),
    hook<on_load_stream>("llama_model_load_from_file_ptr"),
    hook<on_load_splits>("llama_model_load_from_splits"),
    hook<on_create_context>("llama_init_from_model"),
    hook<on_free_context>("llama_free"),
};

}  // namespace

constinit const HookTable kLoadingHooks = kHooks;

}  // namespace lmprof::probe::llama
