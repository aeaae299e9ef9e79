// Hooks the functions of ONNX Runtime's C API that create, configure and release sessions.
#include "probe/engines/onnxruntime/c_sessions.h"

#include <unistd.h>

#include <cstdlib>

#include "probe/engines/onnxruntime/inputs.h"
#include "probe/engines/onnxruntime/table_hooks.h"
#include "probe/runtime/pointer_table.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::onnxruntime {
namespace {

using Owner = SessionProfile::Owner;

// What the program has set in its session options. The API has no way to read that back.
struct Options {
  bool is_profiled;
  int threads;
  pthread_mutex_t in_use;  // held while the probe has profiling on in these options
};

constinit PointerTable<Options, 256> known_options;
std::atomic<bool> missed_options = false;
constinit PointerTable<Session*, 1024> sessions;

Options& options_of(const void* options) {
  static constinit Options unkept{};
  Options* known = known_options.find_or_add(options);
  if (known == nullptr) missed_options = true;
  return known != nullptr ? *known : unkept;
}

// Calls use(text) with a string that the runtime allocates.
template <class Use, class... Args>
void with_string(const Api& api, Use use, Entry entry, Args... args) {
  void* allocator = nullptr;
  char* text = nullptr;
  if (!api.succeeds(Entry::kGetAllocatorWithDefaultOptions, &allocator) ||
      !api.succeeds(entry, args..., allocator, &text))
    return;
  use(text);
  api.succeeds(Entry::kAllocatorFree, allocator, text);
}

bool has_cache(const Api& api, void* handle, Entry get_count, Entry get_name) {
  std::size_t count = 0;
  bool found = false;
  api.succeeds(get_count, handle, &count);
  for (std::size_t index = 0; index < count && !found; ++index)
    with_string(
        api, [&](const char* name) { found = names_cache(name); }, get_name, handle, index);
  return found;
}

// Runs at exit, since programs often never release their sessions.
void end_own_profiles() {
  sessions.for_each([](Session* session) {
    if (session != nullptr && session->profile.owner() == Owner::kProbe &&
        session->profile.is_idle())
      end_profile(*session);
  });
}

void adopt(Session& made, void* handle, Owner owner) {
  const Api& api = *made.api;
  made.handle = handle;
  made.takes_cache =
      has_cache(api, handle, Entry::kSessionGetInputCount, Entry::kSessionGetInputName);
  made.is_decoder = made.takes_cache || has_cache(api, handle, Entry::kSessionGetOutputCount,
                                                  Entry::kSessionGetOutputName);
  std::uint64_t start_ns = 0;
  api.succeeds(Entry::kSessionGetProfilingStartTimeNs, handle, &start_ns);
  if (session().hooks == Level::kKernel) made.profile.start(owner, start_ns);
  // Registered only now that a session exists, so that it runs before the runtime's own
  // destructors.
  static constinit std::atomic_flag is_registered;
  if (owner == Owner::kProbe && !is_registered.test_and_set()) std::atexit(end_own_profiles);

  if (Session** place = sessions.find_or_add(handle)) {
    *place = &made;
  } else {
    note("The program had more than 1,024 sessions of ONNX Runtime. The rest were not observed.");
    if (owner == Owner::kProbe) end_profile(made);
    free_session(&made);
  }
}

// Creates a session as a load phase. `create` does that, with the options that it is given. If the
// probe needs a profile of the whole session, it switches one on in the program's own options, for
// the length of the call.
template <class Function, class Create>
Status* make_session(Entry entry, Function* real, const char* path, const void* options,
                     void** handle, Create create) {
  const Api& api = api_with(entry, reinterpret_cast<void*>(real));
  if (level() == Level::kOff || path == nullptr) return create(options);
  // A missing model is not profiled, because a profiled session that fails to load prints an extra
  // error.
  const bool may_profile = session().hooks == Level::kKernel && !api.profiles_single_runs() &&
                           (*path == '\0' || access(path, R_OK) == 0);
  void* used = const_cast<void*>(options);
  if (may_profile && used == nullptr) api.succeeds(Entry::kCreateSessionOptions, &used);
  Options& known = options_of(options != nullptr ? options : &api);
  if (may_profile) pthread_mutex_lock(&known.in_use);

  abi::PhaseEndRecord load{};
  Session* made = begin_session(&api, api.version, load);
  Path prefix;
  const bool has_own_profile = may_profile && made != nullptr && used != nullptr &&
                               !known.is_profiled && !missed_options &&
                               scratch_prefix(made->context, prefix) &&
                               api.succeeds(Entry::kEnableProfiling, used, prefix.data());
  Status* status = create(used);
  end_load(load, status != nullptr);
  if (has_own_profile) api.succeeds(Entry::kDisableProfiling, used);
  if (may_profile) pthread_mutex_unlock(&known.in_use);
  if (used != options) api.call(Entry::kReleaseSessionOptions, used);

  if (status != nullptr || made == nullptr) {
    free_session(made);
    return status;
  }
  describe_session(*made, path, known.threads);
  adopt(*made, *handle, has_own_profile ? Owner::kProbe : Owner::kProgram);
  return nullptr;
}

Status* on_create(Status* (*real)(void*, const char*, const void*, void**), void* environment,
                  const char* path, const void* options, void** handle) {
  return make_session(Entry::kCreateSession, real, path, options, handle,
                      [&](const void* used) { return real(environment, path, used, handle); });
}

Status* on_create_from_array(Status* (*real)(void*, void*, std::size_t, const void*, void**),
                             void* environment, void* model, std::size_t bytes, const void* options,
                             void** handle) {
  return make_session(
      Entry::kCreateSessionFromArray, real, "", options, handle,
      [&](const void* used) { return real(environment, model, bytes, used, handle); });
}

Status* on_create_packed(Status* (*real)(void*, const char*, const void*, void*, void**),
                         void* environment, const char* path, const void* options, void* weights,
                         void** handle) {
  return make_session(
      Entry::kCreateSessionWithPrepackedWeightsContainer, real, path, options, handle,
      [&](const void* used) { return real(environment, path, used, weights, handle); });
}

Status* on_create_packed_from_array(Status* (*real)(void*, void*, std::size_t, const void*, void*,
                                                    void**),
                                    void* environment, void* model, std::size_t bytes,
                                    const void* options, void* weights, void** handle) {
  return make_session(
      Entry::kCreateSessionFromArrayWithPrepackedWeightsContainer, real, "", options, handle,
      [&](const void* used) { return real(environment, model, bytes, used, weights, handle); });
}

// Ends the session's profile first, to read its nodes. The runtime would write the program's
// profile at this point anyway.
void on_release(void (*real)(void*), void* handle) {
  if (Session* released = find_session(handle)) {
    sessions.erase(handle);
    if (released->profile.owner() != Owner::kNobody && released->profile.is_idle())
      end_profile(*released);
    free_session(released);
  }
  real(handle);
}

// If the profile is the probe's, it is ended first, so that a program that never asked for a
// profile doesn't get the path of one.
Status* on_end_profiling(Status* (*real)(void*, void*, char**), void* handle, void* allocator,
                         char** path) {
  Session* ended = find_session(handle);
  if (ended != nullptr && ended->profile.owner() == Owner::kProbe) end_profile(*ended);
  Status* status = real(handle, allocator, path);
  if (ended != nullptr && status == nullptr) ended->take_profile(*path);
  return status;
}

Status* on_enable_profiling(Status* (*real)(void*, const char*), void* options,
                            const char* prefix) {
  options_of(options).is_profiled = true;
  return real(options, prefix);
}

Status* on_disable_profiling(Status* (*real)(void*), void* options) {
  if (Options* known = known_options.find(options)) known->is_profiled = false;
  return real(options);
}

Status* on_set_threads(Status* (*real)(void*, int), void* options, int threads) {
  options_of(options).threads = threads;
  return real(options, threads);
}

Status* on_clone_options(Status* (*real)(const void*, void**), const void* options, void** copy) {
  Status* status = real(options, copy);
  if (const Options* known = known_options.find(options); known != nullptr && status == nullptr)
    options_of(*copy) = {known->is_profiled, known->threads};
  return status;
}

void on_release_options(void (*real)(void*), void* options) {
  known_options.erase(options);
  real(options);
}

constexpr auto kSessionTable = std::to_array<TableHook>({
    {Entry::kCreateSession, hook<on_create>({})},
    {Entry::kCreateSessionFromArray, hook<on_create_from_array>({})},
    {Entry::kCreateSessionWithPrepackedWeightsContainer, hook<on_create_packed>({})},
    {Entry::kCreateSessionFromArrayWithPrepackedWeightsContainer,
     hook<on_create_packed_from_array>({})},
    {Entry::kReleaseSession, hook<on_release>({})},
    {Entry::kSessionEndProfiling, hook<on_end_profiling>({})},
    {Entry::kEnableProfiling, hook<on_enable_profiling>({})},
    {Entry::kDisableProfiling, hook<on_disable_profiling>({})},
    {Entry::kSetIntraOpNumThreads, hook<on_set_threads>({})},
    {Entry::kCloneSessionOptions, hook<on_clone_options>({})},
    {Entry::kReleaseSessionOptions, hook<on_release_options>({})},
});

}  // namespace

constinit const std::span<const TableHook> kSessionHooks = kSessionTable;

Session* find_session(const void* handle) {
  Session** found = sessions.find(handle);
  return found != nullptr ? *found : nullptr;
}

void end_profile(Session& session) {
  const auto take = [&](const char* path) { session.take_profile(path); };
  with_string(*session.api, take, Entry::kSessionEndProfiling, session.handle);
  if (session.profile.owner() != Owner::kNobody) take("");
}

}  // namespace lmprof::probe::onnxruntime
