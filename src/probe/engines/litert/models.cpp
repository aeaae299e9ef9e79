// LiteRT-LM's load phase, and the facts about each model that it loads.
#include "probe/engines/litert/models.h"

#include <algorithm>
#include <atomic>
#include <span>
#include <string_view>
#include <utility>

#include "abi/missed_programs.h"
#include "facts/facts.h"
#include "probe/engines/ggml/packages.h"
#include "probe/engines/litert/engine.h"
#include "probe/engines/litert/library.h"
#include "probe/engines/litert/nodes.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/late_start.h"
#include "probe/runtime/per_thread.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/pointer_table.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::litert {
namespace {

// The settings that this thread made last. Releases hand their address back in different ways, and
// a program makes them just before it loads.
struct Settings {
  NameId file;
  std::string_view provider;
  int threads = 0;  // 0 if the program leaves them to the engine
};

constinit PerThread<Settings> settings;
thread_local constinit bool awaits_executor = false;
constinit PointerTable<Model, 32> models;
constinit const char kUnknownExecutor = 0;  // its address is a key of `models`
constinit ggml::PackageName package{};
constinit std::atomic<std::int64_t> all_cache_bytes = 0;
constinit std::atomic<std::int64_t> all_weight_bytes = 0;

// The total is written before and after, so that a chart shows a step and not a slope.
void add_memory(std::string_view use, std::atomic<std::int64_t>& total, std::int64_t bytes) {
  if (bytes == 0) return;
  const std::int64_t before = total.fetch_add(bytes);
  for (const std::int64_t value : {before, before + bytes}) {
    const Ticks time = now();
    emit(abi::Priority::kPhase, time,
         abi::CounterRecord{time, static_cast<double>(value), intern(use), intern("B"),
                            intern("CPU")});
  }
}

void release(const void* executor) {
  Model* model = models.find(executor);
  if (model == nullptr) return;
  if (level() != Level::kOff) {
    add_memory("KV cache", all_cache_bytes, -model->cache_bytes);
    add_memory("weights", all_weight_bytes, -model->weight_bytes);
    write_change(model->context, SequenceChange::kFreed);
  }
  model->graphs.release();
  models.erase(executor);
}

void take_settings(const void* executor) {
  Model* model = model_of(executor);
  if (model == nullptr) return;
  model->is_on_device = !settings->provider.empty() && settings->provider != "CPU";
  model->has_unseen_past = false;
  model->saw_settings = true;
  model->threads_asked = settings->threads;
  set_property(model->context, facts::kModelFile, text_of(settings->file));
  set_property(model->context, facts::kProviders, settings->provider);
}

// Tensors may share their bytes in the file, as an output head does with the embeddings.
bool repeats_large_weights(const Tensor& tensor, std::span<const Tensor> all) {
  constexpr std::size_t kLarge = 16 << 10;
  return tensor.bytes >= kLarge && &*std::ranges::find(all, tensor.data, &Tensor::data) != &tensor;
}

// Up to 0.18, a graph says 1 however many threads XNNPACK has. 0 if they are unknown.
int threads_of(const Model& model, const Context& graph) {
  constexpr int kEnginesDefault = 4;
  if (graph.threads > 1) return graph.threads;
  if (!model.saw_settings) return 0;
  return model.threads_asked > 0 ? model.threads_asked : kEnginesDefault;
}

std::string_view provider_named(const char* backend) {
  const std::string_view name = backend != nullptr ? backend : "";
  return name.starts_with("gpu") ? "GPU" : name == "npu" ? "NPU" : name == "cpu" ? "CPU" : "";
}

void on_settings(Call&, const char* path, const char* backend) {
  *settings = {path != nullptr ? intern(abi::file_name_of(path)) : 0, provider_named(backend)};
}

void on_settings_from_descriptor(Call&, int /*descriptor*/, const char* backend) {
  *settings = {0, provider_named(backend)};
}

void on_threads(Call&, const void* /*settings*/, int threads) { settings->threads = threads; }

void on_load(Call& call) {
  if (level() == Level::kOff) return;
  const Id phase = begin_phase({.time = now(), .name = phase_names::load.id()});
  enter_call({nullptr, phase, abi::PhaseDetail::kHostOnly});
  awaits_executor = true;
  call.run();
  const bool has_executor = !std::exchange(awaits_executor, false);
  leave_call();
  // The call's result is the engine in some releases, and a status in others.
  end_phase({.time = now(),
             .phase = phase,
             .calls = 1,
             .failed = !has_executor && !has_unknown_executors()});
  if (has_executor || !has_unknown_executors()) return;
  // Another thread may be using the last one, so its cache stays mapped.
  models.erase(&kUnknownExecutor);
  take_settings(&kUnknownExecutor);
}

// The engine asks a new executor for its settings, on the thread that loads it.
void on_executors_settings(Call&, ResultAddress, const void* executor) {
  if (std::exchange(awaits_executor, false)) take_settings(executor);
}

void on_delete(Call&, const void* executor) { release(executor); }

constexpr std::array kLoadTable = {
    hook<on_settings>("litert_lm_engine_settings_create"),
    hook<on_settings_from_descriptor>("litert_lm_engine_settings_create_from_raw_file_descriptor"),
    hook<on_threads>("litert_lm_engine_settings_set_num_threads"),
    hook<on_load>("litert_lm_engine_create"),
};

}  // namespace

constinit const HookTable kLoadHooks = kLoadTable;
constinit const Hook kSettingsHook = hook<on_executors_settings>("GetExecutorSettings");
constinit const Hook kDeleteHook = hook<on_delete>("~LlmExecutor");

Model* model_of(const void* executor) {
  Model* model = models.find_or_add(executor);
  if (model == nullptr) {
    note("More than 32 LiteRT-LM models were loaded at once; the later ones were not observed.");
  } else if (model->context == 0) {
    model->context = new_id();
    model->has_unseen_past = starts_late;
    model->requests = {};
    set_property(model->context, facts::kEngine, "LiteRT-LM");
    set_property(model->context, facts::kPackage, package.data());
  }
  return model;
}

Model* last_loaded_model() { return models.find(&kUnknownExecutor); }

void describe(Model& model, const Context& graph) {
  if (std::exchange(model.is_described, true)) return;
  bool has_embeddings = false;
  bool cache_grows = false;
  const std::span tensors(graph.tensors, graph.tensor_count);
  for (const Tensor& tensor : tensors) {
    const std::string_view name = tensor.name();
    const auto is_namesake = [&](const Tensor& other) { return other.name() == name; };
    has_embeddings |= name == "tokens";
    if (tensor.allocation == Tensor::kInFile) {
      if (!repeats_large_weights(tensor, tensors))
        model.weight_bytes += static_cast<std::int64_t>(tensor.bytes);
    } else if (name == "mask" && !items_of(tensor.dims).empty() && !tensor.changes_shape()) {
      set_property(model.context, facts::kContextSize, items_of(tensor.dims).back());
    } else if (name.starts_with("kv_cache_") &&
               &*std::ranges::find_if(tensors, is_namesake) == &tensor) {
      // The cache goes in and comes out under the same name.
      model.cache_bytes += static_cast<std::int64_t>(tensor.bytes);
      cache_grows |= tensor.changes_shape();
      if (name == "kv_cache_k_0")
        set_property(model.context, facts::kKeyCacheType, type_of(tensor));
      if (name == "kv_cache_v_0")
        set_property(model.context, facts::kValueCacheType, type_of(tensor));
    }
  }
  // Otherwise another graph holds the embeddings.
  if (has_embeddings) set_property(model.context, facts::kModelBytes, model.weight_bytes);
  if (model.is_on_device || cache_grows || starts_late) model.cache_bytes = 0;
  if (model.is_on_device || !has_embeddings || starts_late) model.weight_bytes = 0;
  if (const int threads = threads_of(model, graph); threads > 0 && !model.is_on_device)
    set_property(model.context, facts::kThreads, threads);
  add_memory("KV cache", all_cache_bytes, model.cache_bytes);
  add_memory("weights", all_weight_bytes, model.weight_bytes);
}

void remember_library(const Module& library) {
  const KeepErrno keep_errno;
  constexpr ggml::PackageManager kPip{1, ".", "/RECORD"};
  package = ggml::find_package(library.path(), {kPip, "litert_lm_api-", "litert-lm-api"});
}

// A thread may still be in a hook of the last recording, so the caches stay mapped, and are emptied
// by their next user.
void forget_models() {
  models.for_each([](Model& model) {
    model.context = 0;
    model.is_described = model.saw_settings = false;
    model.graphs.mark_stale();
  });
}

}  // namespace lmprof::probe::litert
