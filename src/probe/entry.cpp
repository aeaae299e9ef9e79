// Where the probe starts, in every process under the recorded command.
#include <array>
#include <cstdlib>

#include "probe/engines/ggml/hooks.h"
#include "probe/engines/llama/hooks.h"
#include "probe/hooks/patcher.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/session.h"

namespace lmprof::probe {
namespace {

constexpr std::array kHookTables = {
    &llama::kLoadingHooks,  &llama::kEvaluationHooks, &llama::kBatchExtHooks,
    &llama::kSamplingHooks, &llama::kTextHooks,       &llama::kSettingsHooks,
    &ggml::kSplitHooks,     &ggml::kCpuNodeHooks,     &ggml::kBlasNodeHooks,
};

[[gnu::constructor]] void start() {
  const KeepErrno keep_errno;
  if (attach_session(std::getenv(abi::kSessionVariable))) install_hooks(kHookTables);
}

[[gnu::destructor]] void stop() { end_lingering_phase(); }

}  // namespace
}  // namespace lmprof::probe
