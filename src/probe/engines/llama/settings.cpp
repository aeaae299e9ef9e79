// Records llama.cpp's version, model and settings, by asking libllama and by reading each context's
// first graph.
#include "probe/engines/llama/settings.h"

#include <algorithm>
#include <cstdio>

#include "facts/facts.h"
#include "probe/engines/ggml/allocation.h"
#include "probe/engines/ggml/build_facts.h"
#include "probe/engines/ggml/library_lookup.h"
#include "probe/engines/ggml/node_names.h"
#include "probe/engines/ggml/packages.h"
#include "probe/engines/llama/engine.h"
#include "probe/engines/llama/evaluation.h"
#include "probe/hooks/renamed_ggml.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::llama {
namespace {

void record_package(const Context& context) {
  constexpr std::array kPackages = {
      ggml::Package{ggml::kConda, "llama.cpp-", "conda package"},
      ggml::Package{ggml::kPip, "llama_cpp_python-", "llama-cpp-python"}};
  for (const ggml::Package& package : kPackages) {
    set_property(context.id, facts::kPackage,
                 ggml::find_package(context.library.module.path(), package).data());
  }
}

// Looks in every library for a function of the ggml that this context uses.
void* find_in_ggml_of(const Context& context, const char* name) {
  return find_ggml_anywhere(ggml_prefix_of(ggml::base_module(context.library.module)), name);
}

void record_version(const Context& context) {
  set_property(context.id, facts::kEngine, "llama.cpp");
  record_package(context);
  const char* none = "";
  set_property(context.id, facts::kEngineVersion, call_or(context.library, "llama_version", none));
  if (const auto* build = static_cast<const int*>(find_anywhere("LLAMA_BUILD_NUMBER"))) {
    set_property(context.id, facts::kBuild, *build);
  }
  if (const auto* commit = static_cast<const char* const*>(find_anywhere("LLAMA_COMMIT"))) {
    set_property(context.id, facts::kCommit, *commit);
  }
  set_property(context.id, facts::kGgmlVersion,
               ggml::version_of(module_containing(find_in_ggml_of(context, "ggml_version"))));
}

void record_back_ends(const Context& context) {
  ggml::record_cpu_features(context.id,
                            module_containing(find_in_ggml_of(context, "ggml_cpu_has_avx2")));
  // ggml_backend_blas_device_supports_op leaves smaller batches to the CPU back end.
  if (find_in_ggml_of(context, "ggml_backend_blas_reg") != nullptr)
    set_property(context.id, facts::kSmallestBlasBatch, 32);
}

template <class Number, class Subject>
void record_number(const Context& context, std::string_view key, const char* symbol,
                   Subject subject) {
  const Number value = call_or(context.library, symbol, Number{0}, subject);
  if (value > 0) set_property(context.id, key, static_cast<std::int64_t>(value));
}

void record_model(const Context& context, const Model* model) {
  std::array<char, 256> text{};
  call_or(context.library, "llama_model_desc", 0, model, text.data(), text.size());
  set_property(context.id, facts::kModelDescription, text.data());
  text = {};
  call_or(context.library, "llama_model_meta_val_str", 0, model,
          static_cast<const char*>("general.name"), text.data(), text.size());
  set_property(context.id, facts::kModelName, text.data());
  record_number<std::uint64_t>(context, facts::kParameters, "llama_model_n_params", model);
  record_number<std::uint64_t>(context, facts::kModelBytes, "llama_model_size", model);
  record_number<std::int32_t>(context, facts::kLayers, "llama_model_n_layer", model);
  record_number<std::int32_t>(context, facts::kSlidingWindow, "llama_model_n_swa", model);
}

void record_threads(Context& context, std::int32_t threads, std::int32_t batch_threads) {
  if (threads == context.threads && batch_threads == context.batch_threads) return;
  context.threads = threads;
  context.batch_threads = batch_threads;
  set_property(context.id, facts::kThreads, threads);
  set_property(context.id, facts::kBatchThreads, batch_threads);
}

// The first attention op shows whether flash attention is on and what the caches hold.
void record_attention(const Context& context, const ggml::Library& library, ggml::Graph* graph) {
  bool has_cache = false;
  for (const ggml::Tensor* node : library.nodes(graph)) {
    const ggml::Tensor& viewed = node->viewed != nullptr ? *node->viewed : *node;
    const std::string_view cache = viewed.name();
    if (cache.starts_with("cache_k_l") || cache.starts_with("cache_v_l")) {
      has_cache = true;
      set_property(context.id,
                   cache.starts_with("cache_k") ? facts::kKeyCacheType : facts::kValueCacheType,
                   library.type_name(viewed));
    }
    const std::string_view op = library.op_name(*node);
    if (op == "FLASH_ATTN_EXT" ||
        (op == "SOFT_MAX" && (has_cache || node->name().starts_with("kq")))) {
      set_property(context.id, facts::kFlashAttention, op == "SOFT_MAX" ? "off" : "on");
      return;
    }
  }
}

// Records which layers use a sliding window. No function tells that, but their KV cache is shorter
// than the context, unless the program asked for a full-size one.
void record_sliding_layers(const Context& context, ggml::Library& library, ggml::Graph* graph) {
  const EngineContext* engine = context.engine.load();
  if (context.library.model_of == nullptr) return;
  const Model* model = context.library.model_of(engine);
  std::array<char, 32> architecture{};
  call_or(context.library, "llama_model_meta_val_str", 0, model,
          static_cast<const char*>("general.architecture"), architecture.data(),
          architecture.size());
  // Llama 4's windows are fixed chunks, and don't slide.
  if (call_or(context.library, "llama_model_n_swa", 0, model) <= 0 ||
      std::string_view(architecture.data()) == "llama4")
    return;
  const std::uint32_t whole = call_or(context.library, "llama_n_ctx", 0U, engine) /
                              std::max(1U, call_or(context.library, "llama_n_seq_max", 1U, engine));
  std::array<char, 1024> layers{};
  std::size_t used = 0;
  int layer = -1;
  for (const ggml::Tensor* node : library.nodes(graph)) {
    if (!library.does_work(*node)) continue;
    layer = ggml::layer_of(*node, layer);
    if (std::string_view(library.op_name(*node)) != "FLASH_ATTN_EXT") continue;
    const ggml::Tensor* cache = node->sources[1]->viewed;
    if (cache == nullptr || layer < 0 || used + 16 > layers.size()) return;
    if (cache->dims[1] >= whole) continue;
    used +=
        static_cast<std::size_t>(std::snprintf(&layers[used], 16, used > 0 ? " %d" : "%d", layer));
  }
  set_property(context.id, facts::kSlidingWindowLayers, layers.data());
}

void on_graph(const void* any_ggml_function, ggml::Graph* graph) {
  Context* context = evaluating_context();
  if (context == nullptr || context->attention_is_known) return;
  context->attention_is_known = true;
  ggml::Library library;
  library.select(any_ggml_function);
  if (!library.layout_is_known()) return;
  record_attention(*context, library, graph);
  record_sliding_layers(*context, library, graph);
}

void on_set_threads(Call&, EngineContext* engine, std::int32_t threads,
                    std::int32_t batch_threads) {
  if (Context* context = find_context(engine)) record_threads(*context, threads, batch_threads);
}

constexpr std::array kSettingsTable = {hook<on_set_threads>("llama_set_n_threads")};

}  // namespace

constinit const HookTable kSettingsHooks = kSettingsTable;

void watch_graphs_for_settings() { ggml::before_allocation(on_graph); }

void record_settings(Context& context) {
  const KeepErrno keep_errno;
  const EngineContext* engine = context.engine.load();
  record_version(context);
  record_back_ends(context);
  ggml::record_usable_cpus(context.id);
  if (context.library.model_of != nullptr) record_model(context, context.library.model_of(engine));
  record_number<std::uint32_t>(context, facts::kContextSize, "llama_n_ctx", engine);
  record_number<std::uint32_t>(context, facts::kBatchSize, "llama_n_batch", engine);
  record_number<std::uint32_t>(context, facts::kMicroBatchSize, "llama_n_ubatch", engine);
  record_number<std::uint32_t>(context, facts::kSequences, "llama_n_seq_max", engine);
  record_threads(context, call_or(context.library, "llama_n_threads", 0, engine),
                 call_or(context.library, "llama_n_threads_batch", 0, engine));
}

}  // namespace lmprof::probe::llama
