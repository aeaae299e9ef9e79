// Records each inference of a language model as a batch, and the sampling behind it.
#include "probe/engines/openvino/inference.h"

#include <array>
#include <atomic>
#include <utility>

#include "probe/engines/openvino/engine.h"
#include "probe/engines/openvino/models.h"
#include "probe/hooks/quick_hook.h"
#include "probe/markers/op_descriptions.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/late_start.h"
#include "probe/runtime/per_thread.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/steps.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::openvino {
namespace {

// What has led up to the thread's next inference.
struct Lead {
  std::uint32_t recording;
  Ticks scheduled;  // when continuous batching began to choose the batch
  Schedule schedule;
  Ticks sampled;  // when the token was chosen with which a stateful model goes on
};

struct ThreadState {
  Lead lead;
  // Requests by what their copies share, since another thread may destroy one.
  Request latest;
  Request started;    // and not yet waited for
  const void* frame;  // of the hook that is inside the latest inference
  Id sampled_context;
};
constinit PerThread<ThreadState> this_thread;

// Under `record --pid`, the hooks may have been away since.
Lead& lead() {
  if (this_thread->lead.recording != own_recording()) this_thread->lead = {own_recording()};
  return this_thread->lead;
}

abi::PhaseDetail detail_of(const Inference& inference) {
  return inference.times_ops ? abi::PhaseDetail::kKernels : abi::PhaseDetail::kKernelsLeftOut;
}

abi::Role role_of(const Model& model) {
  return model.drafts_for != 0 ? abi::Role::kDrafts : abi::Role::kNone;
}

void close_inference(Model& model, Ticks end, bool failed) {
  model.runs.end();
  model.step_end.end();
  end_step();
  const Inference inference = std::exchange(model.inference, {});
  end_phase({.time = end,
             .phase = inference.phase,
             .tokens = model.batch.tokens(),
             .calls = 1,
             .failed = failed ? 1U : 0U,
             .tokens_unknown = inference.has_tokens ? 0U : 1U,
             .padding = model.batch.padding()});
}

// An exception from the program's streamer leaves an inference that nobody waits for.
void abandon_inference(Model* model) {
  if (model == nullptr || model->inference.phase == 0) return;
  const Ticks finished = model->step_end.reported_time();
  close_inference(*model, finished != 0 ? finished : now(), false);
}

Model* begin_inference(Request& request, bool is_async) {
  ThreadState& thread = *this_thread;
  if (level() == Level::kOff || engine_phase() != 0) return nullptr;
  Model* model = find_or_add_model(request, false);
  if (model == nullptr) {
    thread.latest = {};
    return nullptr;
  }
  const KeepErrno keep_errno;
  abandon_inference(model);
  const Lead before = std::exchange(lead(), {});
  const Ticks prepared = model->ports.is_paged() ? before.scheduled : is_async ? before.sampled : 0;
  const Ticks begin = prepared != 0 ? prepared : now();
  Batch& batch = model->batch;
  bool has_tokens = false;
  succeeds([&] {
    has_tokens = model->ports.is_paged()
                     ? batch.read_paged(request, model->ports, model->context, before.schedule)
                     : batch.read_stateful(request, model->ports, model->context, is_async);
    watch_cache(*model, request);
  });
  if (!has_tokens) batch.clear();
  if (!std::exchange(model->has_run, true)) mark_requests_under_way(batch.parts());
  begin_step(model->context, batch.tokens() + batch.padding());
  Inference& inference = model->inference;
  inference = {.times_ops = kernel_detail() == abi::PhaseDetail::kKernels,
               .has_tokens = has_tokens};
  inference.phase = begin_phase({.time = begin,
                                 .context = model->context,
                                 .name = phase_names::evaluate.id(),
                                 .detail = detail_of(inference),
                                 .role = role_of(*model),
                                 .serves = model->drafts_for},
                                batch.parts());
  model->runs.begin(inference.times_ops);
  model->step_end.begin(request, is_async);
  thread.latest = request;
  inference.begin = now();
  static constinit StaticName name{"making the batch"};
  if (prepared != 0 && inference.times_ops)
    emit(abi::Priority::kDescription, inference.begin,
         abi::SpanRecord{begin, inference.begin, inference.phase, name.id(), abi::SpanKind::kStep});
  return model;
}

std::uint32_t rows_of_logits(Request& request, const Ports& ports) {
  std::size_t rows = 0;
  succeeds([&] {
    if (ports.logits < 0) return;
    const Owned<Tensor> logits =
        runtime.output_tensor(&request, static_cast<std::size_t>(ports.logits));
    if (const auto shape = dimensions_of(logits); shape.size() == 3) rows = shape[0] * shape[1];
  });
  return static_cast<std::uint32_t>(rows);
}

const char* why_no_nodes() {
  if (starts_late) return "OpenVINO shows its nodes only in a process that lmprof has started";
  return "OpenVINO's CPU plugin did not name its nodes in ITT ranges, as its wheels do from 2026.4";
}

void write_ops(Model& model, Request& request, Ticks end) {
  const Inference& inference = model.inference;
  Batch& batch = model.batch;
  Ticks on_cpu = 0;
  const bool has_nodes = model.runs.has_named_nodes();
  if (has_nodes) {
    if (std::exchange(model.tokens_of_implementations, batch.tokens()) != batch.tokens())
      model.graph.read_implementations(request);
    static constexpr Graph kNoGraph{};
    on_cpu =
        model.runs.write_ops(inference.has_tokens ? model.graph : kNoGraph,
                             {batch.outer(), batch.inner(), rows_of_logits(request, model.ports),
                              static_cast<std::uint32_t>(batch.parts().size()), model.cache_type},
                             inference.phase);
    charge_step(model.runs.count() * op_costs::kEngineOp);
  }
  if (const NameId device = model.devices.accelerator; device != 0) {
    // All that the CPU did not do is one op of the device.
    const std::uint64_t identity = markers::describe_once(
        {.name = device, .op = device, .backend = device, .device = device}, inference.phase);
    if (identity != 0)
      emit(abi::Priority::kKernel, now(),
           abi::LateOpRecord{{inference.begin, on_cpu, identity, inference.phase}, end});
  } else if (has_nodes) {
    static constinit std::atomic_flag noted;
    if (model.graph.nodes().empty() && !noted.test_and_set())
      note_unknown_release("the shapes and layers of its nodes were");
    model.runs.write_gaps(inference.begin, end, inference.phase);
  } else {
    emit(abi::Priority::kDescription, end,
         abi::SpanRecord{inference.begin, end, inference.phase, intern(why_no_nodes()),
                         abi::SpanKind::kUnobserved});
  }
}

// Runs the call that returns once the inference is done, and ends the phase.
void finish_inference(Call& call, Model& model, Request& request) {
  this_thread->frame = __builtin_frame_address(0);
  enter_call({this_thread->frame, model.inference.phase, detail_of(model.inference)});
  // The program's streamer may have taken longer than the inference.
  const Ticks finished_before = model.step_end.time(request);
  call.run();
  const Ticks returned = now();
  const Ticks end = finished_before != 0 ? finished_before : returned;
  leave_call();
  this_thread->frame = nullptr;
  // OpenVINO has taken the inputs, so they were not at fault.
  if (static constinit std::atomic_flag noted; !model.inference.has_tokens && !noted.test_and_set())
    note_unknown_release("the tokens of its batches were");
  if (model.inference.times_ops) {
    const KeepErrno keep_errno;
    write_ops(model, request, end);
    const Ticks time = now();
    emit(abi::Priority::kDescription, time, abi::CostRecord{time - returned});
  }
  close_inference(model, end, false);
}

void on_infer(Call& call, Request* request) {
  if (Model* model = begin_inference(*request, false)) finish_inference(call, *model, *request);
}

void on_start(Call&, Request* request) {
  if (begin_inference(*request, true) != nullptr) this_thread->started = *request;
}

void on_wait(Call& call, Request* request) {
  if (this_thread->started.shared.object != request->shared.object) return;
  this_thread->started = {};
  Model* model = find_model(*request);
  this_thread->latest = *request;
  if (model != nullptr && model->inference.phase != 0) finish_inference(call, *model, *request);
}

// The destructor waits for an inference that is still running.
void on_destroy(Call& call, Request* request) {
  const Request last = *request;
  if (!last.shared.is_only_owner()) return;
  call.run();
  abandon_inference(find_model(last));
  remove_model(last.shared.object);
}

// The CPU plugin asks this as an inference begins, before each node, and after the last.
struct OnCancelCheck {
  [[gnu::always_inline]] static Results around(auto run, const void* request, const void*) {
    see_request(request);
    StepEnd::see_progress(request);
    return run();
  }
};

void on_schedule(Call&) { lead().scheduled = level() != Level::kOff ? now() : 0; }

// The scheduler's result starts with the places of the requests that it chose.
void on_forward(Call& call, ResultAddress, void* /*runner*/, const Vector<SharedPointer>* requests,
                const Vector<std::uint64_t>* chosen) {
  if (level() != Level::kOff) lead().schedule = {call.function(), requests, chosen};
}

void on_sample(Call& call, ResultAddress, void* /*sampler*/,
               const Vector<SharedPointer>* requests) {
  const Request request = std::exchange(this_thread->latest, {});
  Model* model = level() != Level::kOff && engine_phase() == 0 ? find_model(request) : nullptr;
  // A stateful model has begun its next step by the time that the streamer stops the answer.
  if (model == nullptr || requests->items().empty()) return;
  const Ticks begin = now();
  call.run();
  const Ticks end = now();
  lead().sampled = end;
  const std::span<const abi::SequenceTokens> sampled = model->batch.sampled();
  // It is also called after each chunk of a prompt, with nothing to do.
  const bool is_counted = !model->batch.parts().empty() && model->batch.parts()[0].outputs >= 0;
  if (sampled.empty() && is_counted) return;
  if (model->drafts_for == 0) this_thread->sampled_context = model->context;
  const Id phase = begin_phase({.time = begin,
                                .context = model->context,
                                .name = phase_names::sampling.id(),
                                .role = role_of(*model),
                                .serves = model->drafts_for},
                               sampled);
  end_phase({.time = end,
             .phase = phase,
             .tokens = static_cast<std::uint32_t>(sampled.size()),
             .calls = 1,
             .tokens_unknown = is_counted ? 0U : 1U});
}

constexpr std::array kInferenceTable = {
    hook<on_infer>("_ZN2ov12InferRequest5inferEv", Level::kPhase, kGenAi),
    hook<on_start>("_ZN2ov12InferRequest11start_asyncEv", Level::kPhase, kGenAi),
    hook<on_wait>("_ZN2ov12InferRequest4waitEv", Level::kPhase, kGenAi),
    hook<on_destroy>("_ZN2ov12InferRequestD1Ev", Level::kPhase, kGenAi),
    in_cpu_plugin(
        quick_hook<OnCancelCheck>("_ZNK2ov18IAsyncInferRequest21check_cancelled_stateEv")),
    hook<on_schedule>("_ZN2ov5genai9Scheduler8scheduleE*"),
    hook<on_forward>(
        "_ZN2ov5genai11ModelRunner7forwardERKSt6vectorISt10shared_ptrINS0_13SequenceGroupEESaIS5_"
        "EERKNS0_9Scheduler6OutputE"),
    hook<on_sample>("_ZN2ov5genai7Sampler6sampleERKSt6vector*"),
};

}  // namespace

constinit const HookTable kInferenceHooks = kInferenceTable;

bool is_streaming() {
  const Model* model = find_model(this_thread->started);
  return model != nullptr && model->inference.phase != 0;
}

Id last_sampled_context() { return this_thread->sampled_context; }

void leave_inference_up_to(const void* frame) {
  if (!this_thread.may_be_used() || this_thread->frame == nullptr || this_thread->frame > frame)
    return;
  this_thread->frame = nullptr;
  if (Model* model = find_model(std::exchange(this_thread->latest, {})))
    close_inference(*model, now(), true);
}

}  // namespace lmprof::probe::openvino
