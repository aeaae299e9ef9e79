// What the experiments of `lmprof validate` share: which one was asked for, and where its results
// go. They check the probe, so they use none of its machinery: they read CLOCK_MONOTONIC, and write
// to a text file of their own.
#pragma once

#include <string>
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
