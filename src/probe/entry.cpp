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
#include "probe/engines/ggml/graph_phases.h"
#include "probe/engines/ggml/hooks.h"
#include "probe/engines/llama/hooks.h"
#include "probe/engines/ollama/runner.h"
#include "probe/engines/onnxruntime/hooks.h"
#include "probe/engines/onnxstream/hooks.h"
#include "probe/engines/tvm/hooks.h"
#include "probe/engines/whisper/hooks.h"
#include "probe/gpu/hooks.h"
#include "probe/hooks/patcher.h"
#include "probe/markers/api.h"
#include "probe/markers/collectors.h"
#include "probe/markers/emit.h"
#include "probe/python/interpreter.h"
#include "probe/runtime/collector_api.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/locator.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe {
namespace {

// clang-format off
constexpr std::array kHookTables = {
    &llama::kLoadingHooks, &llama::kEvaluationHooks, &llama::kBatchExtHooks,
    &llama::kSamplingHooks, &llama::kTextHooks, &llama::kSettingsHooks,
    &onnxruntime::kApiHooks, &onnxruntime::kGenAiHooks,
    &tvm::kFunctionHooks, &tvm::kCopyHooks,
    &whisper::kModelHooks, &whisper::kPassHooks,
    &ggml::kSplitHooks, &ggml::kCpuNodeHooks, &ggml::kBlasNodeHooks, &ggml::kDeviceNodeHooks,
    &ggml::kBufferHooks,
    &gpu::kOpenClQueueHooks, &gpu::kOpenClCommandHooks, &gpu::kCuptiHooks,
    &allocator::kHooks, &onnxstream::kHooks,
    &markers::kATraceHooks,
    &ggml::kMirroredNodeHooks,  // last, since it is mostly left out
};
// clang-format on

// Engines whose phases are told from their ggml graphs.
constexpr std::array kGraphReaders = {whisper::read_graph, ollama::read_graph};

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
  const bool ops_need_allocator_time =
      session().hooks == Level::kKernel && onnxstream::is_running();
  if (session().times_allocations || ops_need_allocator_time) allocator::start();
  markers::start_emitting();
  python::keep_hooks_on_path();
  ggml::set_graph_readers(kGraphReaders);
  const bool mirrors_nodes =
      session().emit != abi::Emit::kNothing && session().hooks == Level::kKernel;
  install_hooks({kHookTables.data(), kHookTables.size() - (mirrors_nodes ? 0 : 1)},
                load_examiner());
}

[[gnu::constructor]] void start() {
  static constinit std::atomic_flag started;
  if (started.test_and_set()) return;
  const KeepErrno keep_errno;
  attach(std::getenv(abi::kSessionVariable));
}

// Another library's constructor may call in before the probe's own has run.
bool is_recording() {
  start();
  return is_attached();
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
  if (!is_recording() || version != abi::kSessionVersion) return nullptr;
  api.session = &session();
  return &api;
}

extern "C" [[gnu::visibility("default")]] const lmprof_api* lmprof_marker_api() {
  return is_recording() ? markers::api() : nullptr;
}

extern "C" [[gnu::visibility("default")]] void* lmprof_python_function(const char* name) {
  return is_recording() ? python::find_function(name) : nullptr;
}

// NOLINTNEXTLINE(readability-identifier-naming,bugprone-reserved-identifier): ITT's name
extern "C" [[gnu::visibility("default")]] void __itt_api_init(markers::itt::Globals* globals,
                                                              int groups) {
  if (globals != nullptr) markers::itt::collect(*globals, groups, is_recording());
}

// NOLINTNEXTLINE(readability-identifier-naming): NVTX's name
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(
    markers::nvtx::GetExportTable get_table) {
  return is_recording() && markers::nvtx::collect(get_table) ? 1 : 0;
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
