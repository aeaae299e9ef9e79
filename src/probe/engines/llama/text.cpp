// Records llama.cpp's tokenize and detokenize phases. Only counts leave the engine's process, never
// text or tokens.
#include "probe/engines/llama/engine.h"
#include "probe/engines/llama/evaluation.h"
#include "probe/engines/llama/sampling.h"
#include "probe/runtime/phases.h"

namespace lmprof::probe::llama {
namespace {

struct LastCall {
  NameId name;
  Ticks end;
};

thread_local constinit LastCall last_call{};

// Runs the call as a phase. Programs call these functions in loops, over a whole prompt or
// vocabulary, so calls that follow each other closely are merged into one phase. The first call is
// written at once, so that a crash doesn't lose it.
template <class CountTokens>
void run_as_text_phase(Call& call, NameId name, Id context, CountTokens count_tokens) {
  if (current_call(__builtin_frame_address(0)) != nullptr) return;
  if (level() == Level::kOff) return end_deferred_phase();
  // The phase is begun only after the call. A bad token makes the call throw, and a server that
  // carries on would be left with an open phase.
  const Ticks begin = now();
  const auto result = call.run<std::int32_t>();
  const Ticks call_end = now();
  const bool in_loop =
      last_call.name == name && begin - last_call.end < session().ticks_per_ms / 50;
  const abi::PhaseEndRecord* resumed = in_loop ? resume_deferred_phase(name, begin) : nullptr;
  abi::PhaseEndRecord end =
      resumed != nullptr
          ? *resumed
          : abi::PhaseEndRecord{.phase =
                                    begin_phase({.time = begin, .context = context, .name = name})};
  end.time = call_end;
  // While a device is still evaluating, this time counts towards the evaluation instead.
  if (device_is_busy()) end.paused += call_end - begin;
  end.calls += 1;
  end.tokens += result >= 0 ? count_tokens(result) : 0;  // a negative result asks for more room
  if (in_loop) {
    defer_phase_end(name, end);
  } else {
    end_phase(end);
  }
  // A second try with more room is no loop. Its end must not be deferred: a prompt arrives with it.
  if (in_loop || result >= 0) last_call = {name, end.time};
}

void on_tokenize(Call& call) {
  run_as_text_phase(call, phase_names::tokenize.id(), 0,
                    [](std::int32_t count) { return static_cast<std::uint32_t>(count); });
}

void on_token_to_piece(Call& call) {
  run_as_text_phase(call, phase_names::detokenize.id(), last_sampled_context(),
                    [](std::int32_t) { return 1U; });
}

void on_detokenize(Call& call, const Vocabulary*, const Token*, std::int32_t count) {
  run_as_text_phase(call, phase_names::detokenize.id(), last_sampled_context(),
                    [&](std::int32_t) { return static_cast<std::uint32_t>(count); });
}

constexpr std::array kTextTable = {
    hook<on_tokenize>("llama_tokenize"),
    hook<on_token_to_piece>("llama_token_to_piece"),
    hook<on_detokenize>("llama_detokenize"),
};

}  // namespace

constinit const HookTable kTextHooks = kTextTable;

}  // namespace lmprof::probe::llama
