// Records llama.cpp's loading of a model and its creation of a context as load phases.
#include "probe/engines/ggml/loading.h"

#include "facts/facts.h"
#include "probe/engines/llama/bench_tool.h"
#include "probe/engines/llama/context.h"
#include "probe/engines/llama/engine.h"
#include "probe/engines/llama/settings.h"
#include "probe/runtime/late_start.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::llama {
namespace {

using ggml::run_as_load_phase;

struct LoadedModel {
  const Model* model;
  NameId file_name;
};

thread_local constinit LoadedModel last_loaded{};

void on_load_file(Call& call, const char* path, ByValue /*params*/) {
  const Model* model = run_as_load_phase<Model>(call);
  if (model != nullptr && path != nullptr) last_loaded = {model, intern(abi::file_name_of(path))};
}

void on_load_stream(Call& call, void* /*stream*/, ByValue /*params*/) {
  run_as_load_phase<Model>(call);
}

void on_load_splits(Call& call, const char** paths, std::size_t count, ByValue params) {
  on_load_file(call, count > 0 ? paths[0] : nullptr, params);
}

void on_create_context(Call& call, Model* model, ByValue params) {
  const std::uint32_t requested_size = Library(call.function()).read_context_size(params);
  auto* engine = run_as_load_phase<EngineContext>(call);
  Context* context = engine != nullptr ? add_context(engine, call.function()) : nullptr;
  if (context == nullptr) return;
  record_settings(*context);
  // The plan counts a benchmark's tests from its start.
  if (!starts_late) record_bench_plan(context->id);
  if (requested_size > 0) set_property(context->id, facts::kRequestedContextSize, requested_size);
  if (last_loaded.model == model) {
    emit(abi::Priority::kPhase, now(),
         abi::PropertyRecord{.context = context->id,
                             .key = intern(facts::kModelFile),
                             .text = last_loaded.file_name});
  }
}

void on_free_context(Call&, EngineContext* engine) {
  if (Context* context = find_context(engine)) {
    end_pending_evaluation(*context);
    remove_context(*context);
  }
}

constexpr std::array kLoadingTable = {
    hook<on_load_file>("llama_model_load_from_file"),
    hook<on_load_file>("llama_load_model_from_file"),
    hook<on_load_stream>("llama_model_load_from_file_ptr"),
    hook<on_load_splits>("llama_model_load_from_splits"),
    hook<on_create_context>("llama_init_from_model"),
    hook<on_free_context>("llama_free"),
};

}  // namespace

constinit const HookTable kLoadingHooks = kLoadingTable;

}  // namespace lmprof::probe::llama
