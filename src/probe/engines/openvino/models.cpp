// Recognises a language model by its inputs' names, and records its settings and its memory.
#include "probe/engines/openvino/models.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <utility>

#include "facts/facts.h"
#include "probe/engines/openvino/engine.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/late_start.h"
#include "probe/runtime/pointer_table.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::openvino {
namespace {

struct Known {
  const void* shared;
  Model* model;  // null for a request that runs something else
};

constinit PointerTable<Known, 1024> requests;
constinit StaticName weights{"weights"};
constinit StaticName kv_cache{"KV cache"};
constinit std::atomic<std::uint64_t> all_weight_bytes = 0;
constinit std::atomic<std::uint64_t> all_cache_bytes = 0;

// The total is written before and after, so that a chart shows a step and not a slope.
void add_memory(StaticName& use, std::atomic<std::uint64_t>& total, std::uint64_t change) {
  if (change == 0 || starts_late || level() == Level::kOff) return;
  const std::uint64_t before = total.fetch_add(change);
  for (const std::uint64_t bytes : {before, before + change}) {
    const Ticks time = now();
    emit(
        abi::Priority::kPhase, time,
        abi::CounterRecord{time, static_cast<double>(bytes), use.id(), intern("B"), intern("CPU")});
  }
}

// Calls visit(place, name) for each name of each port.
template <class Visit>
void for_each_name(const Vector<Port>& ports, Visit visit) {
  if (!ports.is_valid()) return;
  int place = 0;
  for (const Port& port : ports.items()) {
    for (const StringSet::Entry* name = runtime.names_of(&port).first; name != nullptr;
         name = name->next)
      visit(place, std::string_view(name->text));
    ++place;
  }
}

bool is_cache(std::string_view input) {
  return input.starts_with("key_cache.") || input.starts_with("value_cache.");
}

Ports ports_of(const CompiledModel& compiled) {
  Ports ports;
  for_each_name(runtime.inputs(&compiled), [&](int place, std::string_view name) {
    if (name == "input_ids") ports.ids = place;
    if (name == "inputs_embeds") ports.embeddings = place;
    if (name == "attention_mask") ports.mask = place;
    if (name == "beam_idx") ports.beams = place;
    if (name == "past_lens") ports.past_lengths = place;
    if (name == "subsequence_begins") ports.row_begins = place;
    if (is_cache(name) && ports.first_cache < 0) ports.first_cache = place;
  });
  for_each_name(runtime.outputs(&compiled), [&](int place, std::string_view name) {
    if (name == "logits") ports.logits = place;
  });
  return ports;
}

void describe_settings(Model& model, const CompiledModel& compiled) {
  const Id context = model.context;
  set_property(context, facts::kEngine, "OpenVINO GenAI");
  set_property(context, facts::kEngineVersion, release_in(runtime.version().build));
  set_property(context, facts::kRunner, model.ports.is_paged() ? "paged attention" : "stateful");
  model.devices = devices_of(compiled);
  if (!model.devices.has_cpu || model.devices.accelerator != 0) return;
  if (const std::int32_t threads = number_property(compiled, "INFERENCE_NUM_THREADS");
      threads > 0) {
    set_property(context, facts::kThreads, threads);
    set_property(context, facts::kBatchThreads, threads);
  }
  model.cache_type = type_property(compiled, "KEY_CACHE_PRECISION");
  set_property(context, facts::kKeyCacheType, text_of(model.cache_type));
  set_property(context, facts::kValueCacheType,
               text_of(type_property(compiled, "VALUE_CACHE_PRECISION")));
}

void describe_graph(Model& model) {
  const std::span<const Node> nodes = model.graph.nodes();
  if (const auto layers = std::ranges::count(nodes, Node::Kind::kAttention, &Node::kind))
    set_property(model.context, facts::kLayers, layers);
  add_memory(weights, all_weight_bytes, model.graph.constant_bytes());
}

Model* inspect(Request& request, bool is_new) {
  const Owned<CompiledModel> compiled = runtime.compiled_model_of(&request);
  const Ports ports = ports_of(compiled);
  void* memory = ports.is_of_language_model() ? std::calloc(1, sizeof(Model)) : nullptr;
  if (memory == nullptr) return nullptr;
  auto* model = static_cast<Model*>(memory);
  model->ports = ports;
  model->context = new_id();
  describe_settings(*model, compiled);
  if (is_new) model->step_end.listen_to(request);
  if (!runtime.shows_ends && ports.is_stateful())
    note_unknown_release("the ends of steps that a streamer outlasts were");
  if (session().hooks != Level::kKernel || starts_late) return model;
  if (is_new && runtime.shows_nodes && model->devices.has_cpu)
    model->graph.read(request, compiled, ports.is_paged());
  describe_graph(*model);
  model->runs.prepare(model->graph);
  model->runs.own(request.shared.object);
  return model;
}

}  // namespace

Model* find_model(const Request& request) {
  const Known* known = requests.find(request.shared.object);
  return known != nullptr ? known->model : nullptr;
}

Model* find_or_add_model(Request& request, bool is_new) {
  if (const Known* known = requests.find(request.shared.object)) return known->model;
  const KeepErrno keep_errno;
  if (request.shared.object == nullptr || !find_runtime()) return nullptr;
  Known* known = requests.find_or_add(request.shared.object);
  if (known == nullptr) {
    note("OpenVINO GenAI had more than 1,024 infer requests. The later ones were not observed.");
    return nullptr;
  }
  known->shared = request.shared.object;
  succeeds([&] { known->model = inspect(request, is_new); });
  return known->model;
}

void remove_model(const void* shared) {
  const Known* known = requests.find(shared);
  Model* model = known != nullptr ? known->model : nullptr;
  requests.erase(shared);
  if (model == nullptr) return;
  add_memory(weights, all_weight_bytes, -model->graph.constant_bytes());
  add_memory(kv_cache, all_cache_bytes, -model->cache_bytes);
  model->step_end.end();
  model->graph.free();
  model->runs.free();
  std::free(model);
}

// A thread may still be using a model, so its memory is not freed.
void forget_models() {
  requests.for_each([](const Known& known) { requests.erase(known.shared); });
}

void watch_cache(Model& model, Request& request) {
  if (model.ports.first_cache < 0 || model.devices.accelerator != 0) return;
  const auto bytes_at = [&](int place) {
    const Owned<Tensor> tensor = runtime.input_tensor(&request, static_cast<std::size_t>(place));
    return runtime.bytes_in(&tensor);
  };
  const std::uint64_t first_bytes = bytes_at(model.ports.first_cache);
  if (std::exchange(model.first_cache_bytes, first_bytes) == first_bytes) return;
  const Owned<CompiledModel> compiled = runtime.compiled_model_of(&request);
  std::uint64_t bytes = 0;
  for_each_name(runtime.inputs(&compiled), [&](int place, std::string_view name) {
    if (is_cache(name)) bytes += bytes_at(place);
  });
  add_memory(kv_cache, all_cache_bytes, bytes - std::exchange(model.cache_bytes, bytes));
}

}  // namespace lmprof::probe::openvino
