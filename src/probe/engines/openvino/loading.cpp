// Records the making of a pipeline as its load, and looks at each model that it has compiled.
#include <array>
#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

#include "facts/facts.h"
#include "probe/engines/openvino/engine.h"
#include "probe/engines/openvino/models.h"
#include "probe/runtime/per_thread.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::openvino {
namespace {

struct Load {
  const void* frame;  // null outside a load
  abi::PhaseEndRecord end;
  NameId file;
  NameId device;  // as the program asked for it
  Request first_model;
};
constinit PerThread<Load> this_load;

// The CPU plugin's requests that were made for the one which GenAI is creating on this thread.
struct Creation {
  const void* frame;  // null outside a creation
  const void** inner;
  std::size_t count;
};
constinit PerThread<Creation> this_creation;
constexpr std::size_t kMaxInnerRequests = 256;

void end_load(bool failed) {
  abi::PhaseEndRecord end = std::exchange(*this_load, {}).end;
  end.time = now();
  end.failed = failed ? 1 : 0;
  leave_call();
  end_phase(end);
}

// The last part of the path of a model's folder or file.
NameId name_in(const String* path) {
  std::string_view name = path != nullptr ? path->text : "";
  while (name.ends_with('/')) name.remove_suffix(1);
  name.remove_prefix(name.rfind('/') + 1);
  return name.empty() ? 0 : intern(name);
}

void run_as_load(Call& call, const String* path, const String* device) {
  if (level() == Level::kOff || engine_phase() != 0 || !find_runtime()) return;
  take_over_ranges();
  const Id phase = begin_phase({.time = now(), .name = phase_names::load.id()});
  *this_load = {.frame = __builtin_frame_address(0),
                .end = {.phase = phase, .calls = 1},
                .file = name_in(path),
                .device = device != nullptr ? intern(device->text) : 0};
  enter_call({this_load->frame, phase, abi::PhaseDetail::kHostOnly});
  call.run();
  end_load(false);
}

void on_pipeline(Call& call) { run_as_load(call, nullptr, nullptr); }

// `kBetween` arguments lie between the path and the device.
template <std::size_t kBetween>
void on_pipeline_from_file(Call& call, void* /*pipeline*/, const String* path, const String* second,
                           const String* third, const String* fourth) {
  run_as_load(call, path, std::array{second, third, fourth}[kBetween]);
}

// With continuous batching, a pipeline compiles its own model first, and then the one that drafts.
void add_to_load(Model& model, const Request& request) {
  const Model* first = find_model(this_load->first_model);
  if (first != nullptr && first != &model && first->ports.is_paged() && model.ports.is_paged()) {
    model.drafts_for = first->context;
    return;
  }
  this_load->first_model = request;
  set_property(model.context, facts::kModelFile, text_of(this_load->file));
  set_property(model.context, facts::kProviders, text_of(this_load->device));
}

// AUTO, HETERO and the NPU's plugin run their nodes on the CPU in requests of their own.
void on_cpu_request(Call&, const void* request) {
  disown(request);  // an earlier one at this address, whose end was not seen
  if (!this_creation.may_be_used()) return;
  Creation& creation = *this_creation;
  if (creation.frame != nullptr && creation.count < kMaxInnerRequests)
    creation.inner[creation.count++] = request;
}

void on_create_request(Call& call, ResultAddress result) {
  if (level() == Level::kOff || !find_runtime()) return;
  std::array<const void*, kMaxInnerRequests> inner;
  *this_creation = {__builtin_frame_address(0), inner.data()};
  call.run();
  const std::size_t inner_count = std::exchange(*this_creation, {}).count;
  const Ticks begin = now();
  Request& request = *static_cast<Request*>(result.bytes);
  remove_model(request.shared.object);  // of a request whose end was not seen
  Model* model = find_or_add_model(request, true);
  if (model == nullptr) return;
  for (const void* each : std::span(inner).first(inner_count)) model->runs.own(each);
  take_over_ranges();
  const Ticks end = now();
  emit(abi::Priority::kDescription, end, abi::CostRecord{end - begin});
  if (this_load->frame == nullptr) return;
  this_load->end.paused += end - begin;
  add_to_load(*model, request);
}

// "10filesystem7__cxx114pathE" and "10filesystem4pathE" are the two kinds of filesystem::path.
constexpr std::array kLoadingTable = {
    hook<on_create_request>("_ZN2ov13CompiledModel20create_infer_requestEv", Level::kPhase, kGenAi),
    in_cpu_plugin(hook<on_cpu_request>("_ZN2ov18IAsyncInferRequestC2E*")),
    hook<on_pipeline>("_ZN2ov5genai11LLMPipelineC1E*"),
    hook<on_pipeline_from_file<0>>(
        "_ZN2ov5genai11LLMPipelineC1ERKNSt10filesystem7__cxx114pathERKNSt7__cxx1112basic_string*"),
    hook<on_pipeline_from_file<0>>("_ZN2ov5genai11LLMPipelineC1ERKNSt10filesystem4pathERKSs*"),
    hook<on_pipeline_from_file<1>>("_ZN2ov5genai11LLMPipelineC1ERKNSt10filesystem7__"
                                   "cxx114pathERKNS0_9TokenizerERKNSt7__cxx11*"),
    hook<on_pipeline>("_ZN2ov5genai26ContinuousBatchingPipelineC1E*"),
    hook<on_pipeline_from_file<1>>(
        "_ZN2ov5genai26ContinuousBatchingPipelineC1ERKNSt10filesystem7__cxx114pathERKNS0_"
        "15SchedulerConfigERKNSt7__cxx11*"),
    hook<on_pipeline_from_file<2>>(
        "_ZN2ov5genai26ContinuousBatchingPipelineC1ERKNSt10filesystem7__cxx114pathERKNS0_"
        "9TokenizerERKNS0_15SchedulerConfigERKNSt7__cxx11*"),
    hook<on_pipeline>("_ZN2ov5genai11VLMPipelineC1E*"),
};

}  // namespace

constinit const HookTable kLoadingHooks = kLoadingTable;

void leave_loading_up_to(const void* frame) {
  if (this_creation.may_be_used() && this_creation->frame <= frame) *this_creation = {};
  if (this_load.may_be_used() && this_load->frame != nullptr && this_load->frame <= frame)
    end_load(true);
}

}  // namespace lmprof::probe::openvino
