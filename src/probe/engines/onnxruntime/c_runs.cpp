// The hooks on the functions of ONNX Runtime's C API that run a session or bind its inputs.
#include "probe/engines/onnxruntime/c_sessions.h"
#include "probe/engines/onnxruntime/runs.h"
#include "probe/engines/onnxruntime/table_hooks.h"
#include "probe/runtime/pointer_table.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::onnxruntime {
namespace {

constinit PointerTable<Inputs, 256> bindings;

// The tensor's values, and in `bytes` the size of each. Null unless they are integers or booleans
// in the host's memory.
const void* integers_of(const Api& api, const void* value, const void* info, std::size_t& bytes) {
  constexpr int kInt32 = 6;
  constexpr int kInt64 = 7;
  constexpr int kBool = 9;
  constexpr int kCpu = 0;
  int type = 0;
  int device = -1;
  const void* memory = nullptr;
  void* integers = nullptr;
  api.succeeds(Entry::kGetTensorElementType, info, &type);
  if (api.succeeds(Entry::kGetTensorMemoryInfo, value, &memory))
    api.call(Entry::kMemoryInfoGetDeviceType, memory, &device);
  if (device == kCpu && (type == kInt32 || type == kInt64 || type == kBool))
    api.succeeds(Entry::kGetTensorMutableData, value, &integers);
  bytes = type == kBool ? 1 : type == kInt32 ? 4 : 8;
  return integers;
}

void add_value(const Api& api, Inputs& inputs, Role role, const void* value) {
  void* info = nullptr;
  if (value == nullptr || !api.succeeds(Entry::kGetTensorTypeAndShape, value, &info)) return;
  std::array<std::int64_t, 8> shape{};
  std::size_t rank = 0;
  if (api.succeeds(Entry::kGetDimensionsCount, info, &rank) && rank <= shape.size() &&
      api.succeeds(Entry::kGetDimensions, info, shape.data(), rank)) {
    std::size_t bytes = 0;
    const void* integers = role == Role::kMask ? integers_of(api, value, info, bytes) : nullptr;
    inputs.add(role, {shape.data(), rank}, integers, bytes);
  }
  api.call(Entry::kReleaseTensorTypeAndShapeInfo, info);
}

// Runs a session as a phase. `call` does the run, with the run options that it is given.
template <class Call>
Status* as_run(Session& running, const Inputs& inputs, void* options, Call call) {
  const Api& api = *running.api;
  Run run{};
  void* own_options = nullptr;
  if (run.prepare(running, inputs) == NodeSource::kRunProfile && options == nullptr &&
      api.succeeds(Entry::kCreateRunOptions, &own_options))
    options = own_options;
  run.begin(inputs, options);
  Status* status = call(options);
  if (run.after_call()) end_profile(running);
  run.end(status != nullptr);
  if (own_options != nullptr) api.call(Entry::kReleaseRunOptions, own_options);
  return status;
}

Session* session_to_observe(const void* handle) {
  static constinit std::atomic_flag noted;
  Session* found = find_session(handle);
  if (found == nullptr && handle != nullptr && level() != Level::kOff && !noted.test_and_set())
    note(
        "A session of ONNX Runtime was made in a way that lmprof can't see, and was not observed.");
  return found;
}

using Names = const char* const*;

Status* on_run(Status* (*real)(void*, void*, Names, const void* const*, std::size_t, Names,
                               std::size_t, void**),
               void* handle, void* options, Names names, const void* const* values,
               std::size_t count, Names output_names, std::size_t output_count, void** outputs) {
  const auto call = [&](void* used) {
    return real(handle, used, names, values, count, output_names, output_count, outputs);
  };
  Session* running = session_to_observe(handle);
  if (running == nullptr) return call(options);
  Inputs inputs{};
  bool has_cache = false;  // one cache is enough, since all layers' are equally long
  for (std::size_t index = 0; index < count; ++index) {
    if (names[index] == nullptr ||
        (has_cache && std::string_view(names[index]).starts_with("past_key")))
      continue;
    const Role role = role_of(names[index]);
    if (role != Role::kNone) add_value(*running->api, inputs, role, values[index]);
    has_cache = has_cache || role == Role::kCache;
  }
  return as_run(*running, inputs, options, call);
}

Status* on_run_with_binding(Status* (*real)(void*, void*, const void*), void* handle, void* options,
                            const void* binding) {
  const auto call = [&](void* used) { return real(handle, used, binding); };
  Session* running = session_to_observe(handle);
  if (running == nullptr) return call(options);
  Inputs* bound = bindings.find(binding);
  if (bound == nullptr) return as_run(*running, {}, options, call);
  Status* status = as_run(*running, *bound, options, call);
  bound->forget_values();
  return status;
}

Status* on_bind_input(Status* (*real)(void*, const char*, const void*), void* binding,
                      const char* name, const void* value) {
  Status* status = real(binding, name, value);
  const Role role = status == nullptr ? role_of(name) : Role::kNone;
  if (Inputs* bound = role != Role::kNone ? bindings.find_or_add(binding) : nullptr)
    add_value(api_with(Entry::kBindInput, reinterpret_cast<void*>(real)), *bound, role, value);
  return status;
}

template <Entry>
void on_unbind(void (*real)(void*), void* binding) {
  bindings.erase(binding);
  real(binding);
}

Status* on_run_async(Status* (*real)(void*, void*, Names, void*, std::size_t, Names, std::size_t,
                                     void*, void*, void*),
                     void* handle, void* options, Names names, void* values, std::size_t count,
                     Names output_names, std::size_t output_count, void* outputs, void* callback,
                     void* data) {
  note_asynchronous_run(options);
  // Asynchronous runs can't be counted or waited for, so the probe's own profile is ended before
  // the first of them.
  if (Session* running = find_session(handle);
      running != nullptr && running->profile.owner() == SessionProfile::Owner::kProbe &&
      running->profile.is_idle())
    end_profile(*running);
  return real(handle, options, names, values, count, output_names, output_count, outputs, callback,
              data);
}

Status* on_enable_run_profiling(Status* (*real)(void*, const char*), void* options,
                                const char* prefix) {
  set_profiled_by_program(options, true);
  return real(options, prefix);
}

Status* on_disable_run_profiling(Status* (*real)(void*), void* options) {
  set_profiled_by_program(options, false);
  return real(options);
}

void on_release_run_options(void (*real)(void*), void* options) {
  forget_run_options(options);
  real(options);
}

constexpr auto kRunTable = std::to_array<TableHook>({
    {Entry::kRun, hook<on_run>({})},
    {Entry::kRunWithBinding, hook<on_run_with_binding>({})},
    {Entry::kRunAsync, hook<on_run_async>({})},
    {Entry::kBindInput, hook<on_bind_input>({})},
    {Entry::kClearBoundInputs, hook<on_unbind<Entry::kClearBoundInputs>>({})},
    {Entry::kReleaseIoBinding, hook<on_unbind<Entry::kReleaseIoBinding>>({})},
    {Entry::kRunOptionsEnableProfiling, hook<on_enable_run_profiling>({})},
    {Entry::kRunOptionsDisableProfiling, hook<on_disable_run_profiling>({})},
    {Entry::kReleaseRunOptions, hook<on_release_run_options>({})},
});

}  // namespace

constinit const std::span<const TableHook> kRunHooks = kRunTable;

}  // namespace lmprof::probe::onnxruntime
