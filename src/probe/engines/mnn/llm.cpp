// Makes phases of the calls to MNN's Llm. The hooks are on virtual methods where there is one,
// since a compiler may inline the others into their callers.
#include <algorithm>
#include <utility>

#include "probe/engines/mnn/commands.h"
#include "probe/engines/mnn/engine.h"
#include "probe/engines/mnn/subclasses.h"
#include "probe/engines/mnn/symbols.h"
#include "probe/hooks/module.h"
#include "probe/hooks/patcher.h"
#include "probe/markers/op_descriptions.h"
#include "probe/runtime/late_start.h"
#include "probe/runtime/per_thread.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/steps.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::mnn {
namespace {

using TokenIds = Vector<const std::int32_t>;

// MNN looks tokens up in a file, in a call of its own, and then evaluates their embeddings.
struct Lookup {
  const Llm* llm;  // null once a batch has taken it
  Ticks begin;
  Ticks end;
  abi::SequenceTokens part;
  const void* caller;
};

struct Tokenizing {
  Model* model;
  const void* frame;
  Id encoder;  // the phase, once one has begun
};

struct ThreadState {
  Tokenizing tokenizing;
  Lookup lookup;
  RuntimeManager* loading_runtime;
  bool is_tuning;
};
constinit PerThread<ThreadState> this_thread;

bool is_outermost(const void* frame) {
  return level() != Level::kOff && current_call(frame) == nullptr;
}

// Finds the model, and adds it now if its load was not seen.
Model* model_for(const Llm* llm, const Call& call) {
  Model* model = find_model(llm);
  if (model != nullptr) return model;
  model = describe_model(llm, call.function(), nullptr);
  if (model != nullptr) model->has_unseen_past = true;
  return model;
}

std::int32_t position_of(const Llm* llm, const Model& model) {
  return model.is_readable ? llm->progress.object->position : abi::kNotKnown;
}

std::int32_t generated_by(const Llm* llm, const Model& model) {
  return model.is_readable ? llm->progress.object->generated_tokens : 0;
}

bool is_in_prompt(const Llm* llm, const Model& model) {
  return model.generated_before_prompt == generated_by(llm, model);
}

// MNN counts a token when it samples one, and when Llm::forward hands the logits to the program.
// Without one since the last batch, the next can't be a step of generation.
bool may_be_step(const Llm* llm, const Model& model) {
  const std::int32_t generated = generated_by(llm, model);
  return generated > 0 && !is_in_prompt(llm, model) &&
         (model.sampled || generated != model.generated_at_batch);
}

// Runs the call as a phase that has no ops. `finish` reads its result.
template <class Finish>
void run_as_phase(Call& call, abi::PhaseBeginRecord begin,
                  std::span<const abi::SequenceTokens> parts, Finish finish) {
  this_thread->lookup.llm = nullptr;
  begin.time = now();
  const Id phase = begin_phase(begin, parts);
  enter_call({__builtin_frame_address(0), phase, abi::PhaseDetail::kHostOnly});
  const auto result = call.run<std::int32_t>();
  abi::PhaseEndRecord end{.time = now(), .phase = phase, .calls = 1};
  leave_call();
  finish(result, end);
  end_phase(end);
}

// Gives the detail that the step's phase will have.
abi::PhaseDetail begin_step_of(const Model& model, std::uint32_t tokens) {
  if (model.has_readable_ops()) begin_step(model.context, tokens);
  return kernel_detail();
}

void on_create(Call& call) {
  hook_new_modules();
  if (const auto* llm = call.run<const Llm*>()) hook_class_of(llm, call.function());
}

void on_load(Call& call, const Llm* llm) {
  if (!is_outermost(__builtin_frame_address(0))) return;
  hook_new_modules();
  const void* function = call.function();
  this_thread->loading_runtime = nullptr;
  bool failed = false;
  run_as_phase(call, {.name = phase_names::load.id()}, {},
               [&](std::int32_t result, abi::PhaseEndRecord& end) {
                 // An unknown release may return nothing.
                 failed = static_cast<std::uint8_t>(result) == 0 && Library::of(function).is_known;
                 end.failed = failed ? 1 : 0;
               });
  if (!failed) describe_model(llm, function, this_thread->loading_runtime);
}

// A load hands the KV cache to the language model's runtime before it makes any other.
void on_set_hint(Call&, RuntimeManager* runtime) {
  if (this_thread->loading_runtime == nullptr) this_thread->loading_runtime = runtime;
}

void on_destroy(Call&, const Llm* llm) { forget_model(llm); }

void on_tuning(Call& call) {
  this_thread->is_tuning = true;
  call.run();
  this_thread->is_tuning = false;
}

// It takes a prompt, and may go on to answer it. MNN's count of tokens stays that of the last
// answer unless the program clears it. The form that takes tokens calls the other.
void on_generate(Call& call, ResultAddress, const Llm* llm) {
  Model* model = is_outermost(__builtin_frame_address(0)) ? model_for(llm, call) : nullptr;
  if (model == nullptr) return;
  const auto outer = std::exchange(model->generated_before_prompt, generated_by(llm, *model));
  call.run();
  model->generated_before_prompt = outer;
}

// A tokenizer that runs a session has met an image or audio. It prepares that and runs the encoder,
// which leaves it little else to do before it returns.
void begin_encoder() {
  Tokenizing& tokenizing = this_thread->tokenizing;
  Model& model = *tokenizing.model;
  const abi::PhaseDetail detail = begin_step_of(model, 0);
  tokenizing.encoder = begin_phase({.time = now(),
                                    .context = model.context,
                                    .name = phase_names::evaluate.id(),
                                    .detail = detail,
                                    .purpose = abi::Purpose::kEncoder});
  begin_commands(model, tokenizing.encoder, detail, true);
  enter_call({tokenizing.frame, tokenizing.encoder, detail});
  model.prompt_has_media = true;
}

void on_encode(Call& call, ResultAddress result, const Llm* llm) {
  const void* frame = __builtin_frame_address(0);
  if (!is_outermost(frame)) return;
  Model* model = model_for(llm, call);
  this_thread->tokenizing = {model, frame};
  if (model != nullptr) before_next_session(begin_encoder);
  run_as_phase(call, {.name = phase_names::tokenize.id(), .encloses = 1}, {},
               [&](std::int32_t, abi::PhaseEndRecord& end) {
                 end_commands(end.time);
                 if (const Id encoder = this_thread->tokenizing.encoder) {
                   end_step();
                   end_phase({.time = end.time, .phase = encoder, .calls = 1, .tokens_unknown = 1});
                 }
                 end.tokens = static_cast<std::uint32_t>(
                     static_cast<TokenIds*>(result.bytes)->elements().size());
               });
}

void on_decode(Call& call, ResultAddress, const Llm* llm) {
  if (!is_outermost(__builtin_frame_address(0))) return;
  const Model* model = find_model(llm);
  run_as_phase(
      call,
      {.context = model != nullptr ? model->context : 0, .name = phase_names::detokenize.id()}, {},
      [](std::int32_t, abi::PhaseEndRecord& end) { end.tokens = 1; });
}

void on_sample(Call& call, const Llm* llm) {
  Model* model = is_outermost(__builtin_frame_address(0)) ? model_for(llm, call) : nullptr;
  if (model == nullptr || this_thread->is_tuning) return;
  model->generated_before_prompt.reset();
  const abi::SequenceTokens part{0, position_of(llm, *model), 1, phase_names::sampling.id()};
  run_as_phase(call, {.context = model->context, .name = part.phase}, {&part, 1},
               [&](std::int32_t token, abi::PhaseEndRecord& end) {
                 model->sampled = token;
                 model->has_ended_text = model->prompt_has_media = false;
                 end.tokens = 1;
               });
}

void on_is_stop(Call& call, const Llm* llm, std::int32_t token) {
  Model* model = find_model(llm);
  if (model == nullptr || model->sampled != token || model->has_ended_text) return;
  model->has_ended_text = call.run<std::uint8_t>() != 0;
  if (model->has_ended_text) write_change(model->context, SequenceChange::kTextEnded, 0);
}

abi::SequenceTokens describe_tokens(const Llm* llm, Model& model,
                                    std::span<const std::int32_t> ids) {
  abi::SequenceTokens part{.depth = position_of(llm, model),
                           .tokens = static_cast<std::uint32_t>(ids.size()),
                           .input = abi::Input::kGiven,
                           .outputs = 1};
  const bool is_answering = may_be_step(llm, model);
  const bool may_be_sampled = model.is_readable ? is_answering : !is_in_prompt(llm, model);
  if (may_be_sampled && model.sampled == ids.front()) {
    part.input = abi::Input::kSampled;
    // Within an answer, any tokens behind the sampled one are drafts.
    if (is_answering) part.outputs = static_cast<std::int32_t>(part.tokens);
    return part;
  }
  // Llm::forward hands the logits to the program, which may choose the next token itself.
  if (is_answering && !model.sampled) part.input = abi::Input::kGivenAfterRead;
  // Every image has the same tokens.
  if (part.depth < 0 || this_thread->is_tuning || model.prompt_has_media) return part;
  model.prompt.begin(model.context, part);
  for (const std::int32_t token : ids) model.prompt.add(token, part);
  return part;
}

void on_embedding(Call& call, ResultAddress, const Llm* llm, const TokenIds* ids) {
  const void* frame = __builtin_frame_address(0);
  Model* model = is_outermost(frame) ? model_for(llm, call) : nullptr;
  if (model == nullptr || ids->elements().empty()) return;
  const abi::SequenceTokens part = describe_tokens(llm, *model, ids->elements());
  const Ticks begin = now();
  enter_call({frame, 0, abi::PhaseDetail::kHostOnly});
  call.run();
  leave_call();
  this_thread->lookup = {llm, begin, now(), part, call.caller()};
}

// A lookup that the program made earlier for itself is no part of a batch. After MNN's own, the
// mask of a long prompt or a busy machine may cause any delay.
bool leads_to_batch(const Lookup& lookup, const Call& forward, Ticks time) {
  return time - lookup.end < 50 * session().ticks_per_ms ||
         module_containing(forward.function()).contains(lookup.caller);
}

void write_lookup(const Lookup& lookup, Id phase) {
  static constinit StaticName name{"embed_tokens"};
  static constinit StaticName kind{"DiskEmbedding"};
  static constinit StaticName cpu{"CPU"};
  static constinit StaticName integers{"i32"};
  const abi::OperandInfo ids{integers.id(), 1, {lookup.part.tokens}};
  const std::uint64_t identity = markers::describe_in_generation(
      {.name = name.id(), .op = kind.id(), .backend = cpu.id(), .inputs = {&ids, 1}}, phase);
  if (identity != 0)
    emit(abi::Priority::kKernel, now(),
         abi::LateOpRecord{{lookup.begin, 0, identity, phase}, lookup.end});
}

struct Batch {
  abi::SequenceTokens part;  // without tokens if they are unknown
  std::uint32_t padding;
};

Batch batch_of(const Llm* llm, const Model& model, const Variable* input, const Lookup& lookup) {
  Batch batch{lookup.llm == llm ? lookup.part : abi::SequenceTokens{.outputs = 1}};
  const VariableInfo* info = model.is_readable ? model.library.info_of(input) : nullptr;
  if (info == nullptr || info->dims.elements().empty()) return batch;
  const auto rows = static_cast<std::uint32_t>(info->dims.elements().front());
  const std::size_t added = llm->cache.object->add;
  const std::uint32_t tokens = added > 0 && added < rows ? static_cast<std::uint32_t>(added) : rows;
  const std::int32_t depth = position_of(llm, model);
  // The program may give embeddings of its own, and MNN may cut a lookup into several batches.
  if (tokens != batch.part.tokens || depth != batch.part.depth) {
    const bool is_prompt = tokens < batch.part.tokens || !may_be_step(llm, model);
    batch.part = {.depth = depth,
                  .tokens = tokens,
                  .input = is_prompt ? abi::Input::kGiven : abi::Input::kUnknown,
                  .outputs = 1};
  }
  batch.padding = rows - tokens;
  return batch;
}

abi::Purpose purpose_of(const Llm* llm, const Model& model, const abi::SequenceTokens& part) {
  if (this_thread->is_tuning) return abi::Purpose::kWarmup;
  if (is_in_prompt(llm, model)) return abi::Purpose::kPrompt;
  // The program chose this token from the logits, though it may use MNN's sampler at other times.
  const bool is_own_choice = part.input == abi::Input::kGivenAfterRead && part.tokens == 1 &&
                             part.depth == model.end_of_batch;
  return is_own_choice ? abi::Purpose::kStep : abi::Purpose::kUnstated;
}

void on_forward(Call& call, ResultAddress result, const Llm* llm,
                const Shared<const Variable>* input) {
  const void* frame = __builtin_frame_address(0);
  Model* model = is_outermost(frame) ? model_for(llm, call) : nullptr;
  if (model == nullptr) return;
  const Lookup lookup = std::exchange(this_thread->lookup, {});
  Batch batch = batch_of(llm, *model, input->object, lookup);
  const std::span parts(&batch.part, batch.part.tokens > 0 ? 1 : 0);
  if (std::exchange(model->has_unseen_past, false)) mark_requests_under_way(parts);
  const abi::Purpose purpose = purpose_of(llm, *model, batch.part);
  model->end_of_batch = batch.part.depth + static_cast<std::int32_t>(batch.part.tokens);
  model->sampled.reset();
  model->generated_at_batch = generated_by(llm, *model);

  const abi::PhaseDetail detail = begin_step_of(*model, batch.part.tokens + batch.padding);
  const Ticks called = now();
  const bool has_lookup = lookup.llm == llm && leads_to_batch(lookup, call, called);
  const Id phase = begin_phase({.time = has_lookup ? lookup.begin : called,
                                .context = model->context,
                                .name = phase_names::evaluate.id(),
                                .detail = detail,
                                .purpose = purpose},
                               parts);
  if (detail == abi::PhaseDetail::kKernels && has_lookup && model->has_readable_ops())
    write_lookup(lookup, phase);
  begin_commands(*model, phase, detail);
  enter_call({frame, phase, detail});
  call.run();
  const Ticks end = now();
  leave_call();
  end_commands(end);
  end_step();
  end_phase(
      {.time = end,
       .phase = phase,
       .tokens = batch.part.tokens,
       .calls = 1,
       .failed = static_cast<Vector<Shared<Variable>>*>(result.bytes)->elements().empty() ? 1U : 0U,
       .tokens_unknown = parts.empty() ? 1U : 0U,
       .padding = batch.padding});
}

template <auto Body>
constexpr Hook method(std::string_view symbol) {
  return in_virtual_table(symbols::kLlmTable, hook<Body>(symbol));
}

constexpr std::array kLlmTable = {
    hook<on_create>(LMPROF_MNN_LLM("9createLLMERKSs")),
    hook<on_create>(
        LMPROF_MNN_LLM("9createLLMERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE")),
    hook<on_create>(LMPROF_MNN_CREATE(LMPROF_MNN_LIBCXX)),
    hook<on_create>(LMPROF_MNN_CREATE(LMPROF_MNN_ANDROID)),
    method<on_load>(LMPROF_MNN_LLM("4loadEv")),
    hook<on_set_hint>(
        "_ZN3MNN7Express8Executor14RuntimeManager10setHintPtrENS_11Interpreter8HintModeEPv"),
    method<on_destroy>(LMPROF_MNN_LLM("D0Ev")),
    method<on_destroy>(LMPROF_MNN_LLM("D1Ev")),
    hook<on_destroy>(LMPROF_MNN_LLM("D2Ev")),
    hook<on_tuning>(LMPROF_MNN_LLM("6tuningENS0_8TuneTypeESt6vectorIiSaIiEE")),
    hook<on_tuning>(LMPROF_MNN_TUNING(LMPROF_MNN_LIBCXX)),
    hook<on_tuning>(LMPROF_MNN_TUNING(LMPROF_MNN_ANDROID)),
    hook<on_generate>(LMPROF_MNN_LLM("8generateERKSt6vectorIiSaIiEEi")),
    hook<on_generate>(LMPROF_MNN_GENERATE(LMPROF_MNN_LIBCXX)),
    hook<on_generate>(LMPROF_MNN_GENERATE(LMPROF_MNN_ANDROID)),
    hook<on_generate>(LMPROF_MNN_LLM("8generateENS_7Express4VARPEi")),
    method<on_encode>(symbols::kEncodeOldString),
    method<on_encode>(symbols::kEncodeNewString),
    method<on_encode>(LMPROF_MNN_ENCODE(LMPROF_MNN_LIBCXX)),
    method<on_encode>(LMPROF_MNN_ENCODE(LMPROF_MNN_ANDROID)),
    method<on_encode>(LMPROF_MNN_LLM("16tokenizer_encodeERKNS0_16MultimodalPromptE")),
    hook<on_decode>(LMPROF_MNN_LLM("16tokenizer_decodeEi")),
    hook<on_decode>(LMPROF_MNN_LLM("16tokenizer_decodeB5cxx11Ei")),
    method<on_sample>(LMPROF_MNN_LLM("6sampleENS_7Express4VARPEii")),
    hook<on_is_stop>(LMPROF_MNN_LLM("7is_stopEi")),
    method<on_embedding>(LMPROF_MNN_LLM("9embeddingERKSt6vectorIiSaIiEE")),
    method<on_embedding>(LMPROF_MNN_EMBEDDING(LMPROF_MNN_LIBCXX)),
    method<on_embedding>(LMPROF_MNN_EMBEDDING(LMPROF_MNN_ANDROID)),
    method<on_forward>(LMPROF_MNN_LLM("10forwardRawENS_7Express4VARPES3_S3_St6vectorIS3_SaIS3_EE")),
    method<on_forward>(LMPROF_MNN_FORWARD(LMPROF_MNN_LIBCXX)),
    method<on_forward>(LMPROF_MNN_FORWARD(LMPROF_MNN_ANDROID)),
    // In 3.2, whatever the C++ library.
    method<on_forward>(LMPROF_MNN_LLM("10forwardRawENS_7Express4VARPES3_S3_")),
};

}  // namespace

constinit const HookTable kLlmHooks = kLlmTable;

}  // namespace lmprof::probe::mnn
