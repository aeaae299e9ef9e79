// The hooks on an executor's Prefill and Decode, and on the sampler that Decode calls.
//
// LiteRT-LM holds a session's last token back. Prefill evaluates all of a prompt but that one, and
// gives no logits. So the first Decode finishes the prompt, and is reported as part of it. The
// steps that score a text evaluate tokens that were given too, and so count as a prompt's.
#include "probe/engines/litert/steps.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "probe/engines/litert/library.h"
#include "probe/engines/litert/tasks.h"
#include "probe/engines/litert/text.h"
#include "probe/runtime/late_start.h"
#include "probe/runtime/per_thread.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/steps.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::litert {
namespace {

constexpr std::uintptr_t kFine = 1;  // as an absl::Status

struct Step {
  Model* model;  // null while no step is open
  abi::PhaseBeginRecord begin;
  abi::SequenceTokens part;
  std::uint32_t computed;  // positions in the runs that were seen, with their padding
  std::uint32_t followed;  // tokens that the request's PromptFollower has got
  bool is_single_run;
};

// The token that the sampler is to choose next.
struct NextToken {
  Model* model;  // null if there is none
  abi::SequenceTokens part;
};

constinit PerThread<Step> step;
constinit PerThread<NextToken> next_token;
thread_local constinit bool is_in_executor = false;

// `length` is the session's, and so counts the token that is held back. `executor` may be null.
void open_step(Model& model, const void* executor, std::int32_t length, bool is_prefill) {
  model.graphs.drop_if_stale();
  const Next next = model.requests.begin_step({join_task(model, executor), length}, is_prefill);
  const bool is_first_seen = std::exchange(model.has_unseen_past, false);
  const bool is_mid_answer = is_first_seen && !is_prefill && is_busy_since_arrival.load();
  const bool is_prompt = next != Next::kSampledToken && !is_mid_answer;
  const abi::Input input = !is_prompt                  ? abi::Input::kSampled
                           : next == Next::kGivenToken ? abi::Input::kGivenAfterRead
                                                       : abi::Input::kGiven;
  begin_step(model.context, input == abi::Input::kGiven ? 0 : 1);
  *next_token = {};
  *step = {.model = &model,
           .begin = {.time = now(),
                     .context = model.context,
                     .name = phase_names::evaluate.id(),
                     .detail = kernel_detail(),
                     .purpose = is_prompt ? abi::Purpose::kPrompt : abi::Purpose::kStep},
           .part = {.sequence = model.requests.current().number,
                    .depth = std::max(length - 1, 0),
                    .tokens = is_prefill ? 0U : 1U,
                    .input = input,
                    .outputs = is_prefill ? 0 : 1}};
  if (is_first_seen) mark_requests_under_way({&step->part, 1});
  step->begin.phase = begin_phase(step->begin, {&step->part, is_prefill ? 0U : 1U});
  step->begin.untouched = is_step_untouched();
  enter_call({nullptr, step->begin.phase, step->begin.detail});
}

void mark_if_nodes_unseen(const Step& ended, Ticks time) {
  static constinit StaticName loaded_before{"the model was loaded before the recording began"};
  static constinit StaticName unknown{"the nodes of this release's interpreter can't be hooked"};
  if (ended.begin.detail != abi::PhaseDetail::kKernels || ended.computed > 0 ||
      ended.part.tokens == 0)
    return;
  emit(abi::Priority::kDescription, time,
       abi::SpanRecord{ended.begin.time, time, ended.begin.phase,
                       (starts_late ? loaded_before : unknown).id(), abi::SpanKind::kUnobserved});
}

void close_step(Ticks time, bool failed) {
  const Step ended = std::exchange(*step, {});
  const abi::SequenceTokens& part = ended.part;
  leave_call();
  // Only now is it known how long a prompt is, and how much of it came before.
  if (ended.begin.purpose == abi::Purpose::kPrompt && ended.begin.phase != 0)
    emit(abi::Priority::kPhase, time, ended.begin, std::as_bytes(std::span(&part, 1)));
  if (!failed) mark_if_nodes_unseen(ended, time);
  // A sampler on a GPU also starts the next step's run, which is no padding.
  const std::uint32_t padded = part.outputs == 0 ? ended.computed : 0;
  end_phase({.time = time,
             .phase = ended.begin.phase,
             .tokens = part.tokens,
             .calls = 1,
             .failed = failed ? 1U : 0U,
             .padding = padded - std::min(padded, part.tokens)});
  end_step();
  if (failed) return;
  const std::int32_t end = part.depth + static_cast<std::int32_t>(part.tokens);
  ended.model->requests.end_step(end + 1, part.outputs == 0);
  if (part.outputs == 0) return;
  *next_token = {
      ended.model,
      {.sequence = part.sequence, .depth = end, .tokens = 1, .phase = phase_names::sampling.id()}};
}

void write_sampling(Ticks begin, Ticks end, bool failed) {
  const NextToken token = std::exchange(*next_token, {});
  const Id context = token.model->context;
  token.model->requests.add_sampled_token();
  set_context_of_text(context);
  const Id phase = begin_phase(
      {.time = begin, .context = context, .name = phase_names::sampling.id()}, {&token.part, 1});
  end_phase({.time = end, .phase = phase, .tokens = 1, .calls = 1, .failed = failed ? 1U : 0U});
}

// Gives the session's length, or -1 if the call is not to be recorded.
int enter_executor(const void* executor, bool is_prefill) {
  if (is_in_executor || level() == Level::kOff) return -1;
  Model* model = model_of(executor);
  const int length = model != nullptr ? length_of_session(executor) : -1;
  if (length < 0) return -1;
  is_in_executor = true;
  open_step(*model, executor, length, is_prefill);
  return length;
}

void on_prefill(Call& call, const void* executor) {
  if (enter_executor(executor, true) < 0) return;
  const bool failed = call.run<std::uintptr_t>() != kFine;
  const Ticks time = now();
  is_in_executor = false;
  const int evaluated = length_of_session(executor) - 1 - step->part.depth;
  step->part.tokens = static_cast<std::uint32_t>(std::max(evaluated, 0));
  close_step(time, failed);
}

// `result` is where the call puts its status, or null if it returns that.
void run_decode(Call& call, const void* executor, const void* result, bool samples) {
  const int length = enter_executor(executor, false);
  if (length < 0) return;
  Request& request = step->model->requests.current();
  const auto returned = call.run<std::uintptr_t>();
  const Ticks time = now();
  is_in_executor = false;
  const bool failed =
      (result != nullptr ? *static_cast<const std::uintptr_t*>(result) : returned) != kFine;
  if (step->model != nullptr) {
    close_step(time, failed);
    if (samples && !failed) write_sampling(time, time, false);
  }
  // Accepted drafts make it longer than the step says.
  request.end.length = length_of_session(executor);
  static constinit std::atomic_flag noted;
  if (request.end.length > length + 1 && !noted.test_and_set()) {
    note(
        "LiteRT-LM made several tokens in one step, as it does with speculative decoding. Each "
        "step counts as one token, and its drafting was not told apart.");
  }
}

void on_decode(Call& call, ResultAddress result, const void* executor) {
  run_decode(call, executor, result.bytes, true);
}

void on_decode_logits(Call& call, ResultAddress result, const void* executor) {
  run_decode(call, executor, result.bytes, false);
}

void on_decode_into(Call& call, const void* executor) {
  run_decode(call, executor, nullptr, false);
}

// On a device, the sampler is what waits for the logits. Its time then stays with the step.
void on_sample(Call& call) {
  if (step->model != nullptr && step->model->is_on_device) return;
  const Ticks begin = now();
  if (step->model != nullptr) close_step(begin, false);
  if (next_token->model == nullptr || level() == Level::kOff) return;
  const bool failed = call.run<std::uintptr_t>() != kFine;
  write_sampling(begin, now(), failed);
}

// The padding's positions are 0.
std::uint32_t count_real(std::span<const std::int32_t> positions) {
  const auto last = std::ranges::adjacent_find(
      positions, [](std::int64_t one, std::int64_t next) { return next != one + 1; });
  return static_cast<std::uint32_t>(last - positions.begin() + (last != positions.end() ? 1 : 0));
}

void follow_prompt(const Run& run) {
  if (run.positions.empty() || run.tokens.size() != run.positions.size()) return;
  abi::SequenceTokens piece{.depth = run.positions.front(), .tokens = count_real(run.positions)};
  PromptFollower& prompt = step->model->requests.current().prompt;
  prompt.begin(step->begin.context, piece);
  for (const std::int32_t token : run.tokens.first(piece.tokens)) prompt.add(token, piece);
  if (piece.repeated > 0) step->part.repeated = step->followed + piece.repeated;
  step->part.seen_before += piece.seen_before;
  step->followed += piece.tokens;
}

void open_single_run(const Run& run) {
  Model* model = last_loaded_model();
  if (model == nullptr || run.positions.empty()) return;
  open_step(*model, nullptr, run.positions.front() + 1, !run.gives_logits);
  step->part.tokens = count_real(run.positions);
  step->is_single_run = true;
}

}  // namespace

constinit const Hook kPrefillHook = hook<on_prefill>("Prefill");
constinit const Hook kDecodeHook = hook<on_decode>("Decode");
constinit const Hook kDecodeLogitsHook = hook<on_decode_logits>("DecodeLogits");
constinit const Hook kDecodeIntoHook = hook<on_decode_into>("Decode");
constinit const Hook kSampleHook = hook<on_sample>("SampleToIdAndScoreBuffer");

Model* running_model() { return step->model; }

void begin_run(const Run& run) {
  if (step->model == nullptr) open_single_run(run);
  if (step->model == nullptr) return;
  step->computed += run.length;
  if (step->begin.purpose == abi::Purpose::kPrompt) follow_prompt(run);
}

void end_run(bool failed) {
  if (!step->is_single_run) return;
  close_step(now(), failed);
  // The sampler is not seen here.
  if (next_token->model != nullptr && !is_scoring())
    next_token->model->requests.add_sampled_token();
}

}  // namespace lmprof::probe::litert
