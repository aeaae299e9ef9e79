// What the examiner was asked to do, and where its results go. They take no part of the probe's
// way: not its clock, its rings or its file.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "abi/experiment.h"
#include "probe/engines/llama/library.h"
#include "probe/hooks/hook.h"

namespace lmprof::probe::examiner {

struct WantedKernel {
  std::size_t copies = 0;
  std::string op;
  std::string name;
  bool is_refused = false;
};

std::vector<WantedKernel>& wanted_kernels();

void write_result(const char* experiment, std::initializer_list<std::uint64_t> numbers,
                  const std::string& text = {});
// The kernel is not duplicated again.
void refuse(std::size_t kernel, const std::string& reason);

// Whether the caller is the thread that the experiments follow: the first that asked.
bool is_followed_thread();

// The function behind the probe's hook, or else that function itself.
const void* real_function(const void* hooked);

// Whether a call of llama_decode is known to evaluate a single token.
bool is_one_token(Call& decode, ByValue batch);

struct TimedDecode {
  std::int32_t status;
  std::uint64_t begin_ns;
  std::uint64_t ns;
};
// Runs a call of llama_decode, until its result is there.
TimedDecode time_decode(Call& decode, llama::EngineContext* context);

extern const HookTable kTokenPairHooks;
extern const HookTable kGgmlDuplicateHooks;
extern const HookTable kOpenClDuplicateHooks;

}  // namespace lmprof::probe::examiner
