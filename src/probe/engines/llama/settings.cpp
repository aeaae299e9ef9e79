#include "probe/engines/llama/settings.h"

#include <dirent.h>
#include <sched.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "probe/engines/ggml/description.h"
#include "probe/engines/llama/evaluation.h"
#include "probe/engines/llama/hooks.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::llama {
namespace {

// A packaged build doesn't know its release: conda-forge's 9222 calls itself build 1. The package
// manager's own records, one folder up from the library, do.
void record_package(const Context& context) {
  struct Manager {
    const char* records;
    std::string_view prefix;
    const char* label;
  };
  constexpr std::array kManagers = {Manager{"../conda-meta", "llama.cpp-", "conda package"},
                                    Manager{"../..", "llama_cpp_python-", "llama-cpp-python"}};
  const char* library = context.library.module.path();
  const char* slash = std::strrchr(library, '/');
  if (slash == nullptr) return;
  for (const Manager& manager : kManagers) {
    std::array<char, PATH_MAX> text;
    std::snprintf(text.data(), text.size(), "%.*s/%s", static_cast<int>(slash - library), library,
                  manager.records);
    DIR* folder = opendir(text.data());
    if (folder == nullptr) continue;
    while (const dirent* entry = readdir(folder)) {
      if (!std::string_view(entry->d_name).starts_with(manager.prefix)) continue;
      const char* version = entry->d_name + manager.prefix.size();
      std::size_t length = std::strspn(version, "0123456789.");
      if (length > 0 && version[length - 1] == '.') --length;
      std::snprintf(text.data(), text.size(), "%s %.*s", manager.label, static_cast<int>(length),
                    version);
      if (length > 0) set_property(context.id, "engine.package", text.data());
    }
    closedir(folder);
  }
}

void record_version(const Context& context) {
  set_property(context.id, "engine.name", "llama.cpp");
  record_package(context);
  const char* none = "";
  set_property(context.id, "engine.version", call_or(context.library, "llama_version", none));
  if (const auto* build = static_cast<const int*>(find_anywhere("LLAMA_BUILD_NUMBER"))) {
    set_property(context.id, "engine.build", *build);
  }
  if (const auto* commit = static_cast<const char* const*>(find_anywhere("LLAMA_COMMIT"))) {
    set_property(context.id, "engine.commit", *commit);
  }
  if (auto* version = reinterpret_cast<const char* (*)()>(find_anywhere("ggml_version"))) {
    set_property(context.id, "engine.ggml", version());
  }
}

// As device.cpu_features names them.
void record_cpu_features(const Context& context) {
  constexpr std::array kFeatures = {"sse3", "avx",     "avx2",       "avx512",
                                    "neon", "dotprod", "matmul_int8"};
  const Module cpu = module_containing(find_anywhere("ggml_cpu_has_avx2"));
  std::array<char, 128> list{};
  for (const char* feature : kFeatures) {
    std::array<char, 64> symbol{};
    std::snprintf(symbol.data(), symbol.size(), "ggml_cpu_has_%s", feature);
    int (*has)() = nullptr;
    if (!bind(cpu, symbol.data(), has) || has() == 0) continue;
    const std::size_t used = std::strlen(list.data());
    std::snprintf(list.data() + used, list.size() - used, used > 0 ? " %s" : "%s", feature);
  }
  const bool is_known = cpu.find("ggml_cpu_has_avx2") != nullptr;
  set_property(context.id, "engine.cpu_features",
               is_known && list[0] == '\0' ? "none" : list.data());
  // ggml_backend_blas_device_supports_op leaves smaller batches to the CPU back end.
  if (find_anywhere("ggml_backend_blas_reg") != nullptr)
    set_property(context.id, "engine.smallest_blas_batch", 32);
}

// The command may have narrowed them, as taskset does. But where OpenMP binds threads, this
// thread's are not the process's.
void record_usable_cpus(const Context& context) {
  for (const char* binding : {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"}) {
    if (std::getenv(binding) != nullptr) return;
  }
  if (cpu_set_t usable; sched_getaffinity(0, sizeof(usable), &usable) == 0)
    set_property(context.id, "settings.usable_cpus", CPU_COUNT(&usable));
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
  set_property(context.id, "model.description", text.data());
  text = {};
  call_or(context.library, "llama_model_meta_val_str", 0, model,
          static_cast<const char*>("general.name"), text.data(), text.size());
  set_property(context.id, "model.name", text.data());
  record_number<std::uint64_t>(context, "model.parameters", "llama_model_n_params", model);
  record_number<std::uint64_t>(context, "model.bytes", "llama_model_size", model);
  record_number<std::int32_t>(context, "model.layers", "llama_model_n_layer", model);
}

void record_threads(Context& context, std::int32_t threads, std::int32_t batch_threads) {
  if (threads == context.threads && batch_threads == context.batch_threads) return;
  context.threads = threads;
  context.batch_threads = batch_threads;
  set_property(context.id, "settings.threads", threads);
  set_property(context.id, "settings.batch_threads", batch_threads);
}

// The first attention op shows whether flash attention is on and what the caches hold.
void record_attention(const Context& context, const void* any_ggml_function, ggml::Graph* graph) {
  ggml::Library library;
  library.select(any_ggml_function);
  if (!library.layout_is_known()) return;
  bool has_cache = false;
  for (const ggml::Tensor* node : library.nodes(graph)) {
    const ggml::Tensor& viewed = node->viewed != nullptr ? *node->viewed : *node;
    const std::string_view cache = viewed.name();
    if (cache.starts_with("cache_k_l") || cache.starts_with("cache_v_l")) {
      has_cache = true;
      set_property(context.id,
                   cache.starts_with("cache_k") ? "settings.cache_type_k" : "settings.cache_type_v",
                   library.type_name(viewed));
    }
    const std::string_view op = library.op_name(*node);
    if (op == "FLASH_ATTN_EXT" ||
        (op == "SOFT_MAX" && (has_cache || node->name().starts_with("kq")))) {
      set_property(context.id, "settings.flash_attention", op == "SOFT_MAX" ? "off" : "on");
      return;
    }
  }
}

bool on_allocate_graph(bool (*real)(ggml::Scheduler*, ggml::Graph*), ggml::Scheduler* scheduler,
                       ggml::Graph* graph) {
  ggml::IdentityCache::forget_all();
  Context* context = evaluating_context();
  if (context != nullptr && !context->attention_is_known) {
    context->attention_is_known = true;
    record_attention(*context, reinterpret_cast<const void*>(real), graph);
  }
  return real(scheduler, graph);
}

void on_set_threads(void (*real)(EngineContext*, std::int32_t, std::int32_t), EngineContext* engine,
                    std::int32_t threads, std::int32_t batch_threads) {
  real(engine, threads, batch_threads);
  if (Context* context = find_context(engine)) record_threads(*context, threads, batch_threads);
}

constexpr std::array kHooks = {
    hook<on_allocate_graph>("ggml_backend_sched_alloc_graph"),
    hook<on_set_threads>("llama_set_n_threads"),
};

}  // namespace

constinit const HookTable kSettingsHooks = kHooks;

void record_settings(Context& context) {
  const KeepErrno keep_errno;
  const EngineContext* engine = context.engine.load();
  record_version(context);
  record_cpu_features(context);
  record_usable_cpus(context);
  if (context.library.model_of != nullptr) record_model(context, context.library.model_of(engine));
  record_number<std::uint32_t>(context, "settings.context_size", "llama_n_ctx", engine);
  record_number<std::uint32_t>(context, "settings.batch_size", "llama_n_batch", engine);
  record_number<std::uint32_t>(context, "settings.micro_batch_size", "llama_n_ubatch", engine);
  record_number<std::uint32_t>(context, "settings.sequences", "llama_n_seq_max", engine);
  record_threads(context, call_or(context.library, "llama_n_threads", 0, engine),
                 call_or(context.library, "llama_n_threads_batch", 0, engine));
}

}  // namespace lmprof::probe::llama
