// whisper.cpp's load and mel phases, and the facts about each model that it loads.
#include "probe/engines/whisper/models.h"

#include <cstdio>

#include "facts/facts.h"
#include "probe/engines/ggml/library.h"
#include "probe/engines/ggml/library_lookup.h"
#include "probe/engines/ggml/loading.h"
#include "probe/engines/whisper/engine.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::whisper {
namespace {

constinit std::array<Model, 64> models{};
constinit StaticName mel_name{"mel"};

// passes.cpp relies on the order of calls inside the library, which no check at run time can
// confirm. To admit a release, read its whisper_encode_internal and whisper_decode_internal.
bool is_known(std::string_view version) {
  return version.starts_with("1.8.") || version.starts_with("1.9.");
}

void note_unknown_release(const char* version) {
  note_formatted(
      "lmprof doesn't know the inside of whisper.cpp %.32s, so encode, prefill, decode and "
      "tokens were not observed. Each of its graphs is a phase called graph.",
      *version != '\0' ? version : "before 1.8");
}

void record_shape(Id context, const Module& library, EngineContext* engine) {
  if (const char* (*size)(EngineContext*) = nullptr;
      bind(library, "whisper_model_type_readable", size) &&
      std::string_view(size(engine)) != "unknown") {
    std::array<char, 64> text{};
    std::snprintf(text.data(), text.size(), "whisper %s", size(engine));
    set_property(context, facts::kModelDescription, text.data());
  }
}

void describe(Model& model, EngineContext* engine, const void* any_library_function) {
  const Id context = new_id();
  model.context.id = context;
  model.context.threads = 0;
  const Module library = module_containing(any_library_function);
  const char* (*version_of)() = nullptr;
  const char* version = bind(library, "whisper_version", version_of) ? version_of() : "";
  set_property(context, facts::kEngine, "whisper.cpp");
  set_property(context, facts::kPackage, version);
  set_property(context, facts::kGgmlVersion,
               ggml::version_of(ggml::base_module(any_library_function)));
  ggml::Library tensors;
  tensors.select(any_library_function);
  model.release_is_known = is_known(version) && tensors.layout_is_known();
  if (!model.release_is_known) return note_unknown_release(version);
  record_shape(context, library, engine);
}

// Every way to load a model comes through here.
void on_load(Call& call, void* /*loader*/, ByValue /*params*/) {
  auto* engine = ggml::run_as_load_phase<EngineContext>(call);
  if (engine == nullptr) return;
  for (Model& model : models) {
    const EngineContext* free = nullptr;
    if (model.engine.compare_exchange_strong(free, engine))
      return describe(model, engine, call.function());
  }
  note("More than 64 whisper.cpp models were loaded at once; the later ones show only as graphs.");
}

void on_load_file(Call& call, const char* path, ByValue /*params*/) {
  if (const Model* model = find_model(call.run<EngineContext*>()))
    set_property(model->context.id, facts::kModelFile, abi::file_name_of(path));
}

void on_create_state(Call& call) { ggml::run_as_load_phase<State>(call); }

void on_free(Call&, EngineContext* engine) {
  if (Model* model = find_model(engine)) model->engine = nullptr;
}

void on_mel(Call& call, EngineContext* engine) {
  const Model* model = find_model(engine);
  if (model == nullptr || level() == Level::kOff) return;
  const Id phase =
      begin_phase({.time = now(), .context = model->context.id, .name = mel_name.id()});
  const int status = call.run<int>();
  end_phase({.time = now(), .phase = phase, .calls = 1, .failed = status != 0});
}

constexpr std::array kModelTable = {
    hook<on_load>("whisper_init_with_params_no_state"),
    hook<on_load_file>("whisper_init_from_file_with_params_no_state"),
    hook<on_create_state>("whisper_init_state"),
    hook<on_free>("whisper_free"),
    hook<on_mel>("whisper_pcm_to_mel_with_state"),
};

}  // namespace

constinit const HookTable kModelHooks = kModelTable;

Model* find_model(const EngineContext* engine) {
  for (Model& model : models) {
    if (engine != nullptr && model.engine.load() == engine) return &model;
  }
  return nullptr;
}

}  // namespace lmprof::probe::whisper
