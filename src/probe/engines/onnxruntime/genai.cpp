// The hooks on onnxruntime-genai. Its calls tell whether the runs inside them are prompt or
// generation. The time from a generating call's last run to its return is sampling.
#include "probe/engines/onnxruntime/engine.h"
#include "probe/engines/onnxruntime/runs.h"
#include "probe/hooks/module.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/pointer_table.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::onnxruntime {
namespace {

struct Result;  // null for success

constinit PointerTable<Stream, 256> generators;
thread_local constinit Id last_sampled_context = 0;

void write_sampling(Stream& stream, Ticks begin, Ticks end) {
  const NameId name = phase_names::sampling.id();
  std::array<abi::SequenceTokens, kMaxRows> parts;
  for (std::uint32_t row = 0; row < stream.rows; ++row) {
    parts[row] = {stream.first_sequence + static_cast<std::int32_t>(row), stream.depths[row], 1,
                  name};
    if (stream.depths[row] >= 0) ++stream.depths[row];  // accepted drafts come without a run
  }
  const Id phase = begin_phase({.time = begin, .context = stream.context, .name = name},
                               {parts.data(), stream.rows});
  end_phase({.time = end, .phase = phase, .tokens = stream.rows, .calls = 1});
  last_sampled_context = stream.context;
}

void around_runs(Call& call, void* generator, abi::Purpose purpose, bool samples,
                 std::span<const std::int32_t> prompt = {}) {
  if (level() == Level::kOff || engine_phase() != 0) return;
  OuterCall outer{generators.find_or_add(generator), purpose, now(), {}, prompt};
  if (outer.stream == nullptr)
    note("The program had more than 256 generators at once. The rest have no sampling phase.");
  set_outer_call(&outer);
  const auto* result = call.run<Result*>();
  const Ticks end = now();
  set_outer_call(nullptr);
  if (!samples) {
    outer.last_run.paused = outer.rest_begin - outer.last_run.time;
    outer.last_run.time = end;
  }
  end_phase(outer.last_run);
  if (samples && result == nullptr && outer.stream != nullptr && outer.stream->rows > 0)
    write_sampling(*outer.stream, outer.rest_begin, end);
}

void on_prompt(Call& call, void* generator) {
  around_runs(call, generator, abi::Purpose::kPrompt, false);
}

void on_tokens(Call& call, void* generator, const std::int32_t* tokens, std::size_t count) {
  around_runs(call, generator, abi::Purpose::kPrompt, false,
              {tokens, tokens != nullptr ? count : 0});
}

void on_generate(Call& call, void* generator) {
  around_runs(call, generator, abi::Purpose::kStep, true);
}

// This call first evaluates the last token, if that is still to be done.
void on_get_logits(Call& call, void* generator) {
  around_runs(call, generator, abi::Purpose::kStep, false);
}

void on_destroy(Call&, void* generator) { generators.erase(generator); }

template <class CountTokens>
void run_as_text_phase(Call& call, StaticName& name, Id context, CountTokens count_tokens) {
  if (level() == Level::kOff || engine_phase() != 0) return;
  const Ticks begin = now();
  const auto* result = call.run<Result*>();
  const Ticks end = now();
  end_phase({.time = end,
             .phase = begin_phase({.time = begin, .context = context, .name = name.id()}),
             .tokens = result == nullptr ? static_cast<std::uint32_t>(count_tokens()) : 0,
             .calls = 1,
             .failed = result != nullptr ? 1U : 0U});
}

// OgaTokenizerEncode appends one sequence to `sequences`, so that one's length is the number of
// tokens.
void on_encode(Call& call, void* /*tokenizer*/, const char* /*text*/, void* sequences) {
  const auto count_tokens = [&] {
    const Module library = module_containing(call.function());
    std::size_t (*count)(void*) = nullptr;
    std::size_t (*length)(void*, std::size_t) = nullptr;
    const bool can_ask = bind(library, "OgaSequencesCount", count) &&
                         bind(library, "OgaSequencesGetSequenceCount", length);
    return can_ask && count(sequences) > 0 ? length(sequences, count(sequences) - 1) : 0;
  };
  run_as_text_phase(call, phase_names::tokenize, 0, count_tokens);
}

void on_decode(Call& call, void* /*tokenizer*/, const void* /*tokens*/, std::size_t count) {
  run_as_text_phase(call, phase_names::detokenize, last_sampled_context, [&] { return count; });
}

void on_decode_one(Call& call) {
  run_as_text_phase(call, phase_names::detokenize, last_sampled_context, [] { return 1; });
}

constexpr std::array kGenAiTable = {
    hook<on_tokens>("OgaGenerator_AppendTokens"),
    hook<on_prompt>("OgaGenerator_AppendTokenSequences"),
    hook<on_prompt>("OgaGenerator_SetInputs"),
    hook<on_generate>("OgaGenerator_GenerateNextToken"),
    hook<on_get_logits>("OgaGenerator_GetLogits"),
    hook<on_destroy>("OgaDestroyGenerator"),
    hook<on_encode>("OgaTokenizerEncode"),
    hook<on_decode>("OgaTokenizerDecode"),
    hook<on_decode_one>("OgaTokenizerStreamDecode"),
};

}  // namespace

constinit const HookTable kGenAiHooks = kGenAiTable;

}  // namespace lmprof::probe::onnxruntime
