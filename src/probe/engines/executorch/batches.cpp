// Records each run of a method as a phase, with its tokens if it is a language model's, and each
// sampling. The runner's calls around these tell which runs are a prompt.
#include "probe/engines/executorch/batches.h"

#include <algorithm>
#include <utility>

#include "probe/engines/executorch/engine.h"
#include "probe/engines/executorch/models.h"
#include "probe/runtime/per_thread.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/prompt_history.h"
#include "probe/runtime/steps.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::executorch {
namespace {

constexpr std::size_t kMaxRows = 32;

// A runner has one sequence, and works on its caller's thread.
struct Runner {
  bool will_answer;  // it was asked to generate, and not only to take in a prompt
  bool is_in_prompt;
  std::int64_t prompt_left;  // in tokens
  Ticks step_began;          // 0 outside its call that sets a batch's inputs and runs the method
  // Of the last batch.
  Id context;
  std::int32_t end;
  std::uint32_t tokens;
  bool was_sampled;
  std::int32_t sampled_token;
  Id sampled_context;
  PromptFollower prompt;
};
constinit PerThread<Runner> runner;

struct Batch {
  std::array<abi::SequenceTokens, kMaxRows> parts;
  std::size_t rows;
  std::uint32_t tokens;
};

abi::Input input_of(const KnownMethod& known, const Tensor& tokens) {
  if (runner->is_in_prompt) return abi::Input::kGiven;
  if (runner->sampled_context == known.context) {
    // Without a cache, the sampled token comes behind all the earlier ones.
    const auto place = static_cast<std::size_t>(known.position ? 0 : tokens.sizes[1] - 1);
    return runner->was_sampled && tokens.index_at(place) == runner->sampled_token
               ? abi::Input::kSampled
               : abi::Input::kGiven;
  }
  // Where a prompt has to come token by token, a single token says nothing.
  return known.takes_one_token ? abi::Input::kGiven : abi::Input::kUnknown;
}

// A method without a position may be an encoder, unless the runner treats it as a language model.
Batch read_batch(const KnownMethod& known) {
  Batch batch;
  batch.rows = batch.tokens = 0;
  const Tensor* tokens = known.values.tensor(known.tokens.value_or(-1));
  const Tensor* position = known.values.tensor(known.position.value_or(-1));
  if (tokens == nullptr || tokens->data == nullptr || tokens->elements <= 0) return batch;
  batch.tokens = static_cast<std::uint32_t>(tokens->elements);
  if (position == nullptr ? !runner->is_in_prompt && runner->sampled_context != known.context
                          : position->data == nullptr || position->elements <= 0)
    return batch;
  abi::SequenceTokens part{
      .depth = position != nullptr ? static_cast<std::int32_t>(position->index_at(0)) : 0,
      .tokens = static_cast<std::uint32_t>(tokens->sizes[1]),
      .input = input_of(known, *tokens),
      .outputs = abi::kNotKnown};
  batch.rows = std::min(static_cast<std::size_t>(tokens->sizes[0]), kMaxRows);
  if (batch.rows == 1 && part.input != abi::Input::kSampled &&
      (runner->is_in_prompt || part.tokens > 1)) {
    runner->prompt.begin(known.context, part);
    for (std::size_t place = 0; place < part.tokens; ++place)
      runner->prompt.add(static_cast<std::int32_t>(tokens->index_at(place)), part);
  }
  for (std::size_t row = 0; row < batch.rows; ++row, ++part.sequence) batch.parts[row] = part;
  runner->context = known.context;
  runner->end = part.depth + static_cast<std::int32_t>(part.tokens);
  runner->tokens = part.tokens;
  runner->prompt_left -= part.tokens;
  runner->was_sampled = false;
  return batch;
}

void on_execute(Call& call, const Method* method) {
  if (level() == Level::kOff || engine_phase() != 0) return;
  const Ticks entered = now();
  KnownMethod* known = know(*method);
  if (static constinit std::atomic_flag noted; known == nullptr && !noted.test_and_set())
    note("More than 512 methods were loaded at once. The rest were not observed.");
  if (known == nullptr || known->context == 0) return;
  Instructions::stop();  // an exception may have left the last run
  const bool is_first_run = !std::exchange(known->has_run, true);
  const Batch batch = read_batch(*known);
  begin_step(known->context, batch.tokens);
  const abi::PhaseDetail detail = kernel_detail();
  const bool wants_ops = detail == abi::PhaseDetail::kKernels;
  const bool times_ops = wants_ops && known->values && known->instructions.start(*method);
  const Ticks ready = now();
  // A first run may have loaded the method within the step.
  const bool is_runners = runner->step_began != 0 && !is_first_run;
  const Ticks begin = is_runners ? ready - (entered - runner->step_began) : ready;
  runner->step_began = 0;
  const Id phase =
      begin_phase({.time = begin,
                   .context = known->context,
                   .name = phase_names::evaluate.id(),
                   .detail = detail,
                   .purpose = runner->is_in_prompt && batch.rows > 0 ? abi::Purpose::kPrompt
                                                                     : abi::Purpose::kUnstated},
                  {batch.parts.data(), batch.rows});
  enter_call({__builtin_frame_address(0), phase, detail});
  const auto error = call.run<std::uint32_t>();
  const Ticks end = now();
  leave_call();
  Instructions::stop();

  const KeepErrno keep_errno;
  const std::size_t ops = times_ops ? known->instructions.write(known->values, phase) : 0;
  if (!known->values) {
    if (static constinit std::atomic_flag noted; !noted.test_and_set())
      note(
          "This release of ExecuTorch has a layout that lmprof doesn't know. Runs of its methods "
          "have their times, but no tokens or ops.");
  }
  if (wants_ops && ops == 0 && error == 0) {
    emit(abi::Priority::kDescription, now(),
         abi::SpanRecord{begin, end, phase, intern("this ExecuTorch's instructions can't be read"),
                         abi::SpanKind::kUnobserved});
  }
  charge_step(ops * op_costs::kEngineOp);
  if (times_ops || is_first_run)
    emit(abi::Priority::kDescription, now(), abi::CostRecord{(ready - entered) + (now() - end)});
  end_step();
  end_phase({.time = end,
             .phase = phase,
             .tokens = batch.tokens,
             .calls = 1,
             .failed = error != 0 ? 1U : 0U,
             .tokens_unknown = known->values ? 0U : 1U});
}

// The runner samples after each chunk of a prompt, and uses only the last token. Such a part gets
// no phase name, which leaves it to analysis whether a token was made.
void on_sample(Call& call) {
  if (level() == Level::kOff || engine_phase() != 0) return;
  const Ticks begin = now();
  runner->sampled_token = call.run<std::int32_t>();
  const Ticks end = now();
  const bool is_used =
      runner->is_in_prompt ? runner->will_answer && runner->prompt_left <= 0 : runner->tokens == 1;
  const NameId name = phase_names::sampling.id();
  const abi::SequenceTokens part{.depth = runner->end, .tokens = 1, .phase = is_used ? name : 0};
  const Id phase = begin_phase({.time = begin, .context = runner->context, .name = name},
                               {&part, runner->context != 0 ? 1U : 0U});
  end_phase({.time = end, .phase = phase, .tokens = 1, .calls = 1});
  runner->was_sampled = true;
  runner->sampled_context = runner->context;
}

void on_step(Call& call) {
  runner->step_began = now();
  call.run();
  runner->step_began = 0;
}

// It evaluates no prompt if that is too long, or empty since an earlier call has taken it in.
void on_generate(Call& call) {
  runner->will_answer = true;
  runner->is_in_prompt = false;  // an exception may have left the last one
  call.run();
  runner->will_answer = false;
}

struct TokenVector {
  const std::uint64_t* begin;
  const std::uint64_t* end;
};

// One form of the call passes it on to the other.
void on_prefill(Call& call, ResultAddress /*token*/, void* /*prefiller*/,
                const TokenVector* tokens) {
  if (runner->is_in_prompt) return;
  runner->is_in_prompt = true;
  runner->prompt_left = tokens->end - tokens->begin;
  call.run();
  runner->is_in_prompt = runner->will_answer = false;
}

constexpr const char* kPrefiller = "_ZTVN10executorch9extension3llm13TextPrefillerE";

constexpr std::array kBatchTable = {
    hook<on_execute>(kExecute),
    hook<on_sample>(kSampleFloats),
    hook<on_sample>("_ZN10executorch9extension3llm7Sampler6sampleItEEiPT_"),
    hook<on_sample>("_ZN10executorch9extension3llm7Sampler6sampleIN3c104HalfEEEiPT_"),
    hook<on_sample>("_ZN10executorch9extension3llm7Sampler6sampleIN3c108BFloat16EEEiPT_"),
    in_virtual_table("_ZTVN10executorch9extension3llm17TextDecoderRunnerE",
                     hook<on_step>("_ZN10executorch9extension3llm17TextDecoderRunner4stepERSt10shar"
                                   "ed_ptrINS_7runtime7etensor6TensorEEl")),
    in_virtual_table(
        "_ZTVN10executorch9extension3llm13TextLLMRunnerE",
        hook<on_generate>(
            "_ZN10executorch9extension3llm13TextLLMRunner8generateERKNSt7__cxx1112basic_"
            "stringIcSt11char_traitsIcESaIcEEERKNS1_16GenerationConfigESt8functionIFvSA_EESE_"
            "IFvRKNS1_5StatsEEE")),
    in_virtual_table(
        kPrefiller,
        hook<on_prefill>(
            "_ZN10executorch9extension3llm13TextPrefiller7prefillERSt6vectorImSaImEERl")),
    in_virtual_table(
        kPrefiller,
        hook<on_prefill>(
            "_ZN10executorch9extension3llm13TextPrefiller7prefillERSt6vectorImSaImEERlf")),
};

}  // namespace

constinit const HookTable kBatchHooks = kBatchTable;

Id last_sampled_context() { return runner->sampled_context; }

}  // namespace lmprof::probe::executorch
