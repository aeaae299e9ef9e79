// The probe's entry points: the constructor that joins the recording and installs the hooks in
// every process under the command, and the few functions that the probe exports.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "abi/experiment.h"
#include "abi/protocol.h"
#include "probe/allocator/hooks.h"
#include "probe/c_api.h"
#include "probe/engines/all.h"
#include "probe/engines/dispatch.h"
#include "probe/gpu/hooks.h"
#include "probe/hooks/entries/entries.h"
#include "probe/hooks/late_libraries.h"
#include "probe/hooks/loader_counters.h"
#include "probe/hooks/module.h"
#include "probe/hooks/patcher.h"
#include "probe/host/hooks.h"
#include "probe/host/other_libc.h"
#include "probe/markers/annotations.h"
#include "probe/markers/emit.h"
#include "probe/python/search_path.h"
#include "probe/runtime/bridge.h"
#include "probe/runtime/collector_api.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/locator.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe {
namespace {

constinit HookTable vulkan_hooks;  // empty except on Android

constinit bool is_agent = false;

// lmprof.h looks for the probe with dlsym, which doesn't find an app's agent. So the agent fills in
// each library's pointer to the API itself.
void hand_out_marker_api(void* pointer) {
  const lmprof_api* none = nullptr;
  __atomic_compare_exchange_n(static_cast<const lmprof_api**>(pointer), &none, c_api(), false,
                              __ATOMIC_RELEASE, __ATOMIC_RELAXED);
}

constexpr auto kAgentWatches = [] {
  std::array watches = {export_watch("lmprof_api_table", hand_out_marker_api)};
  watches[0].is_wanted = [] { return is_agent; };
  return watches;
}();
constinit const HookTable kAgentHooks = kAgentWatches;

constexpr std::array<const HookTable*, 9> kOtherHookTables = {
    &kAgentHooks,           &vulkan_hooks, &kUnloadHooks,     &allocator::kHooks,
    &markers::kATraceHooks, &kLoaderHooks, &host::kExecHooks, &host::kLockedMemoryHooks,
    &host::kUnwindingHooks};

constexpr auto kHookTables = hook_tables_of<kEngines>([] {
  std::array<const HookTable*, gpu::kHookTables.size() + kOtherHookTables.size()> tables{};
  std::ranges::copy(kOtherHookTables, std::ranges::copy(gpu::kHookTables, tables.data()).out);
  return tables;
}());

bool submits_from_helpers(std::string_view name) {
  return !name.empty() && std::ranges::count(kEngines, name, &Engine::submits_from_helpers_as) > 0;
}

// Loads the validation library, and returns its hooks. Null unless `lmprof validate` started the
// command.
const HookTable* load_validation_hooks() {
  const char* path = std::getenv(abi::kValidationVariable);
  void* library = path != nullptr ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : nullptr;
  void* entry = library != nullptr ? dlsym(library, "lmprof_validation_hooks") : nullptr;
  if (path != nullptr && entry == nullptr) dlerror();
  return entry != nullptr ? reinterpret_cast<const HookTable* (*)()>(entry)() : nullptr;
}

constinit std::atomic<bool> has_hooks = false;

// Bionic runs no library's destructors at exit, so there `attach` registers this itself.
#if !defined(__BIONIC__)
[[gnu::destructor]]
#endif
void stop() {
  if (has_hooks) note_modules_left_unhooked();
  end_phases_of_thread();
}

void attach(const char* locator) {
  if (is_attached() || !host::runs_on_own_libc() || !attach_session(locator)) return;
  if (session().times_allocations) allocator::start();
  markers::start_emitting();
  python::keep_hooks_on_path();
  tell_engines(kEngines, &Engine::start);
  host::observe_unwinding(
      [](const void* frame) { tell_engines(kEngines, &Engine::leave_frames_up_to, frame); });
#if defined(__BIONIC__)
  std::atexit(stop);
  if (std::getenv("LMPROF_NO_VULKAN") == nullptr) vulkan_hooks = gpu::make_vulkan_hooks();
  // If another thread held the loader's lock, it stays locked in the child. The child's exit must
  // not wait for it.
  pthread_atfork(nullptr, nullptr, [] { has_hooks = false; });
#endif
  install_hooks(kHookTables, load_validation_hooks());
  has_hooks = true;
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

}  // namespace

#if defined(__GLIBC__)
// Every library calls this, if it exists, once it is relocated and before its constructors run. It
// is there for profilers, and lets the probe hook a library before any of its code has run.
// NOLINTNEXTLINE(readability-identifier-naming,bugprone-reserved-identifier): glibc's name
extern "C" [[gnu::visibility("default")]] void __gmon_start__() {
  // A library that doesn't depend on the C library may call this before `environ` is set up.
  if (environ != nullptr) start();
  if (has_hooks) hook_new_modules();
}
#endif

extern "C" [[gnu::visibility("default")]] const CollectorApi* lmprof_collector_api(
    std::uint32_t version) {
  static constinit CollectorApi api{
      nullptr,        &detail::own_untouched, thread_ring,           intern,
      current_origin, latest_phase,           count_timed_operation, gpu::before_program_uses_cupti,
      resolve_thunk,  submits_from_helpers,   switch_entries,        &static_program};
  if (!is_recording() || version != abi::kSessionVersion) return nullptr;
  api.session = &session();
  return &api;
}

#if defined(__BIONIC__)
// For the Vulkan layer, which is a part of the probe here.
const CollectorApi* connect_to_probe() { return lmprof_collector_api(abi::kSessionVersion); }
#endif

extern "C" [[gnu::visibility("default")]] const lmprof_api* lmprof_marker_api() {
  return is_recording() ? c_api() : nullptr;
}

extern "C" [[gnu::visibility("default")]] void* lmprof_python_function(const char* name) {
  return is_recording() ? find_python_function(kEngines, name) : nullptr;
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

// ASan refuses to start behind a preloaded library, unless it is told that this is harmless. That
// can't be left to ASAN_OPTIONS, which a script may set anew.
// NOLINTNEXTLINE(readability-identifier-naming,bugprone-reserved-identifier): ASan's name
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "verify_asan_link_order=0";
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
  is_agent = true;
  if (has_locator) attach(text.data());
  return 0;
}

}  // namespace lmprof::probe
