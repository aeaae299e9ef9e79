// What the experiments of `lmprof validate` share: which one was asked for, and where its results
// go. They check the probe, so they use none of its machinery: they read CLOCK_MONOTONIC, and write
// to a text file of their own.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "abi/experiment.h"
#include "probe/engines/llama/library.h"
#include "probe/hooks/hook.h"

namespace lmprof::probe::validation {

struct WantedKernel {
  std::size_t amount = 0;  // as abi::kExperimentVariable has it
  std::string op;
  std::string name;
  bool is_refused = false;
};

std::vector<WantedKernel>& wanted_kernels();

void write_result(const char* experiment, const std::vector<std::uint64_t>& numbers,
                  const std::string& text = {});
// Reports why a kernel is left out. It is not tried again.
void refuse(std::size_t kernel, const std::string& reason);

// Whether the caller is the thread that the experiments follow: the first that asked.
bool is_followed_thread();

// The engine's own function behind one of the probe's thunks. Any other address is given back as it
// is.
const void* real_function(const void* hooked);

// Whether a call of llama_decode is known to evaluate a single token.
bool is_one_token(Call& decode, ByValue batch);

// Newer releases evaluate an opaque batch, so its tokens are counted as they are added.
inline thread_local constinit std::size_t tokens_added = 0;

// The hooks that give `kBody` each evaluation on the followed thread, in any release.
template <void (*kBody)(Call&, llama::EngineContext*, bool is_one_token)>
struct EvaluationHooks {
  static void on_decode(Call& call, llama::EngineContext* context, ByValue batch) {
    if (is_followed_thread()) kBody(call, context, is_one_token(call, batch));
  }
  static void on_add_token(Call&) { ++tokens_added; }
  static void on_process(Call& call, llama::EngineContext* context) {
    if (is_followed_thread()) kBody(call, context, std::exchange(tokens_added, 0) == 1);
  }

  static constexpr Hook kDecode = outer_hook<on_decode>("llama_decode");
  static constexpr Hook kAddToken = outer_hook<on_add_token>("llama_batch_ext_add_token");
  static constexpr Hook kProcess = outer_hook<on_process>("llama_process");
};

struct TimedDecode {
  std::int32_t status;
  std::uint64_t begin_ns;
  std::uint64_t ns;
};
// Runs and times a call of llama_decode, including the wait for a device's result.
TimedDecode time_decode(Call& decode, llama::EngineContext* context);

extern const HookTable kTokenPairHooks;
extern const HookTable kGgmlDelayHooks;
extern const HookTable kOpenClDelayHooks;
extern const HookTable kGgmlDuplicateHooks;
extern const HookTable kOpenClDuplicateHooks;

}  // namespace lmprof::probe::validation
