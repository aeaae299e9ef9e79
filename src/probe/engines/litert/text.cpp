// Records LiteRT-LM's tokenize and detokenize phases. Only counts leave the engine's process.
#include "probe/engines/litert/text.h"

#include <cstdint>
#include <utility>

#include "probe/engines/litert/library.h"
#include "probe/runtime/phases.h"

namespace lmprof::probe::litert {
namespace {

// absl::StatusOr<std::vector<int>>. As libc++ was configured, the vector has its end or its size.
struct TokensOrStatus {
  static constexpr std::uintptr_t kFine = 1;
  std::uintptr_t status;
  std::uintptr_t begin;
  std::uintptr_t end_or_size;

  std::uint32_t size() const {
    if (status != kFine) return 0;
    return static_cast<std::uint32_t>(end_or_size < begin ? end_or_size
                                                          : (end_or_size - begin) / sizeof(int));
  }
};

thread_local constinit Id context_of_text = 0;

// Loading tokenizes the stop words, which is part of that phase.
bool is_own_phase() { return level() != Level::kOff && engine_phase() == 0; }

void on_tokenize(Call& call, ResultAddress result) {
  if (!is_own_phase()) return;
  const Id phase = begin_phase({.time = now(), .name = phase_names::tokenize.id()});
  call.run();
  const std::uint32_t tokens = static_cast<const TokensOrStatus*>(result.bytes)->size();
  end_phase({.time = now(), .phase = phase, .tokens = tokens, .calls = 1});
}

// A call gets the new token with some before it, and is made again until they form whole letters.
// So only the first call after a step counts a token. The engine also detokenizes the start token
// for each prompt, which is not generated text.
void on_detokenize(Call& call) {
  const Id context = std::exchange(context_of_text, 0);
  if (context == 0 || !is_own_phase()) return;
  const Id phase =
      begin_phase({.time = now(), .context = context, .name = phase_names::detokenize.id()});
  call.run();
  end_phase({.time = now(), .phase = phase, .tokens = 1, .calls = 1});
}

}  // namespace

constinit const Hook kTokenizeHook = hook<on_tokenize>("TextToTokenIds");
constinit const Hook kDetokenizeHook = hook<on_detokenize>("TokenIdsToText");

void set_context_of_text(Id context) { context_of_text = context; }

}  // namespace lmprof::probe::litert
