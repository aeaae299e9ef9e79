// Where the probe starts, in every process under the recorded command.
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "abi/experiment.h"
#include "abi/protocol.h"
#include "probe/allocator/hooks.h"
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
    &ggml::kBufferHooks,     &allocator::kHooks,
};

// Null unless `lmprof validate` started the command.
const HookTable* load_examiner() {
  const char* path = std::getenv(abi::kExaminerVariable);
  void* library = path != nullptr ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : nullptr;
  void* entry = library != nullptr ? dlsym(library, "lmprof_examiner_hooks") : nullptr;
  if (path != nullptr && entry == nullptr) dlerror();
  return entry != nullptr ? reinterpret_cast<const HookTable* (*)()>(entry)() : nullptr;
}

void attach(const char* locator) {
  if (is_attached() || !attach_session(locator)) return;
  if (session().times_allocations) allocator::start();
  install_hooks(kHookTables, load_examiner());
}

[[gnu::constructor]] void start() {
  static constinit std::atomic_flag started;
  if (started.test_and_set()) return;
  const KeepErrno keep_errno;
  attach(std::getenv(abi::kSessionVariable));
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
                                    gpu::before_program_uses_cupti,
                                    look_behind};
  // A library's constructor may start a GPU before the probe's constructor has run.
  start();
  if (!is_attached() || version != abi::kSessionVersion) return nullptr;
  api.session = &session();
  return &api;
}

// Android calls this in a debuggable app that has the probe among its startup agents.
// NOLINTNEXTLINE(readability-identifier-naming): JVMTI's name
extern "C" [[gnu::visibility("default")]] int Agent_OnAttach(void*, const char* app_folder, void*) {
  const KeepErrno keep_errno;
  std::array<char, 512> text{};
  std::snprintf(text.data(), text.size(), "%s/%s/%s", app_folder != nullptr ? app_folder : ".",
                abi::kAppFolder, abi::kLocatorFile);
  const int file = open(text.data(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  text = {};
  const bool has_locator = read(file, text.data(), text.size() - 1) > 0;
  close(file);
  if (has_locator) attach(text.data());
  return 0;
}

}  // namespace lmprof::probe
