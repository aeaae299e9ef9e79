// Keeps the table of MNN's models, and records each one's release, settings and memory.
#include "probe/engines/mnn/models.h"

#include <algorithm>
#include <atomic>

#include "facts/facts.h"
#include "probe/engines/mnn/commands.h"
#include "probe/engines/mnn/config.h"
#include "probe/engines/mnn/engine.h"
#include "probe/engines/mnn/subclasses.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/pointer_table.h"
#include "probe/runtime/readable.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::mnn {
namespace {

constinit PointerTable<Model, 64> models;
// Ids only grow, so a model with an earlier one belongs to an earlier recording.
constinit std::atomic<Id> first_context = 0;

// Apps build MNN from its main branch, which may differ from the release whose number it has.
bool has_known_layout(const Llm* llm, const Library& library) {
  return library.is_known && is_readable(llm->progress.object) && is_readable(llm->cache.object) &&
         llm->cache.object->previous == library.cached_tokens(llm) &&
         llm->cache.object->block != 0 && llm->progress.object->position >= 0;
}

std::string_view providers_for(std::string_view backend) {
  constexpr std::array<std::array<std::string_view, 2>, 8> kProviders = {{
      {"cpu", "CPU"},
      {"opencl", "OpenCL, CPU"},
      {"vulkan", "Vulkan, CPU"},
      {"opengl", "OpenGL, CPU"},
      {"cuda", "CUDA, CPU"},
      {"metal", "Metal, CPU"},
      {"npu", "NPU, CPU"},
      {"hexagon", "Hexagon, CPU"},
  }};
  for (const auto& [name, providers] : kProviders) {
    if (name == backend) return providers;
  }
  return {};
}

// A missing key has the value that MNN gives it.
void record_config(Model& model, const Config& config) {
  const Id context = model.context;
  const auto set_if_positive = [&](facts::Key key, std::int64_t value) {
    if (value > 0) set_property(context, key, value);
  };
  set_property(context, facts::kModelFile, config.word("llm_model", "llm.mnn"));
  model.architecture = intern(config.word("model_type", "unknown"));
  set_property(context, facts::kModelDescription, config.word("model_type"));
  set_if_positive(facts::kLayers, config.number("layer_nums"));
  set_if_positive(facts::kBatchSize, config.number("chunk"));
  const std::string_view backend = config.word("backend_type", "cpu");
  set_property(context, facts::kProviders, providers_for(backend));
  set_property(context, facts::kSampler,
               config.word("sampler_type") == "greedy" ? "greedy" : "random");
  model.keeps_quantised_weights = config.word("memory", "low") == "low";

  // The mode's eights turn flash attention on, and the rest quantises the cache.
  const std::int64_t attention = config.number("attention_mode", config.number("quant_qkv", 8));
  model.has_plain_cache = attention % 8 == 0 && config.word("attention_type", "full") == "full";
  // On a GPU, these two numbers mean other things.
  if (backend == "cpu") {
    for (const facts::Key key : {facts::kThreads, facts::kBatchThreads})
      set_if_positive(key, config.number("thread_num", 4));
    set_property(context, facts::kFlashAttention, attention / 8 == 1 ? "on" : "off");
  }

  const std::string_view drafter = config.word("speculative_type");
  if (!drafter.empty() && drafter != "lookahead")
    note("MNN's draft model was not observed. Its time counts as the program's own.");
}

// MNN has packed the weights by the end of a load, and has no cache or buffers yet.
void record_weights(const Model& model, RuntimeManager* runtime) {
  float megabytes = 0;
  if (!model.library.ask_runtime(runtime, InfoCode::kMegabytes, &megabytes) || !(megabytes > 0))
    return;
  const Ticks time = now();
  emit(abi::Priority::kPhase, time,
       abi::CounterRecord{time, static_cast<double>(megabytes) * (1 << 20), intern("weights"),
                          intern("B"), intern("MNN")});
}

}  // namespace

Model* describe_model(const Llm* llm, const void* llm_function, RuntimeManager* runtime) {
  forget_model(llm);
  Model* model = models.find_or_add(llm);
  if (model == nullptr) {
    note("More than 64 MNN models were loaded at once. The later ones were not observed.");
    return nullptr;
  }
  model->context = new_id();
  const Library& library = model->library = Library::of(llm_function);
  set_property(model->context, facts::kEngine, "MNN");
  set_property(model->context, facts::kEngineVersion, library.version);
  if (!is_class_hooked(llm))
    note(
        "MNN's tokenizing, encoders and sampling were not observed for a model with images or "
        "audio.");
  model->is_readable = has_known_layout(llm, library);
  if (!model->is_readable) {
    note_formatted(
        "lmprof doesn't know the inside of MNN %.32s, so its ops, its settings, padding and the "
        "tokens' positions were not observed.",
        library.version);
    return model;
  }
  ReturnedString json = library.dump_config(llm);
  const Config config(library.text_in(json));
  record_config(*model, config);
  // A GPU's runtime leaves the weights out of its count, and a mapped file counts whole gigabytes.
  if (runtime != nullptr && config.word("backend_type", "cpu") == "cpu" &&
      config.word("use_mmap") != "true")
    record_weights(*model, runtime);
  if (library.free_string != nullptr) library.free_string(&json);
  return model;
}

Model* find_model(const Llm* llm) {
  Model* model = models.find(llm);
  return model != nullptr && model->context > first_context.load() ? model : nullptr;
}

void forget_model(const Llm* llm) {
  if (const Model* model = find_model(llm)) write_change(model->context, SequenceChange::kFreed);
  if (Model* model = models.find(llm)) free_stand_ins(*model);
  models.erase(llm);
}

void forget_models() { first_context = new_id(); }

}  // namespace lmprof::probe::mnn
