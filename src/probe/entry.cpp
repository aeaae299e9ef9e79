// Where the probe starts, in every process under the recorded command.
#include <array>
#include <cstdlib>

#include "probe/engines/ggml/hooks.h"
#include "probe/engines/llama/hooks.h"
#include "probe/engines/tvm/hooks.h"
#include "probe/gpu/hooks.h"
#include "probe/hooks/patcher.h"
#include "probe/runtime/collector_api.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe {
namespace {

constexpr std::array kHookTables = {
    &llama::kLoadingHooks,   &llama::kEvaluationHooks,  &llama::kBatchExtHooks,
    &llama::kSamplingHooks,  &llama::kTextHooks,        &llama::kSettingsHooks,
    &ggml::kSplitHooks,      &ggml::kCpuNodeHooks,      &ggml::kBlasNodeHooks,
    &ggml::kDeviceNodeHooks, &tvm::kFunctionHooks,      &tvm::kCopyHooks,
    &gpu::kOpenClQueueHooks, &gpu::kOpenClCommandHooks, &gpu::kCuptiHooks,
};

[[gnu::constructor]] void start() {
  static constinit std::atomic_flag started;
  if (started.test_and_set()) return;
  const KeepErrno keep_errno;
  if (attach_session(std::getenv(abi::kSessionVariable))) install_hooks(kHookTables);
}

[[gnu::destructor]] void stop() { end_phases_of_thread(); }

}  // namespace

extern "C" [[gnu::visibility("default")]] const CollectorApi* lmprof_collector_api(
    std::uint32_t version) {
  static constinit CollectorApi api{nullptr,
                                    thread_ring,
                                    intern,
                                    current_origin,
                                    latest_phase,
                                    count_timed_operation,
                                    gpu::before_program_uses_cupti};
  // A library's constructor may start a GPU before the probe's constructor has run.
  start();
  if (!is_attached() || version != abi::kSessionVersion) return nullptr;
  api.session = &session();
  return &api;
}

}  // namespace lmprof::probe
