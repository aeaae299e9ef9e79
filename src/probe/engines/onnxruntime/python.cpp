// The functions that the Python hooks in _lmprof/onnxruntime call through ctypes. Python's module
// has the runtime linked in, so the C API's hooks never run there, and Python wrappers make the
// same calls.
#include "probe/engines/onnxruntime/engine.h"
#include "probe/engines/onnxruntime/runs.h"
#include "probe/python/functions.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::onnxruntime {
namespace {

using Owner = SessionProfile::Owner;

// Python holds these structs in zeroed buffers of these sizes.
static_assert(sizeof(Inputs) <= 1280 && sizeof(Run) <= 128 && sizeof(abi::PhaseEndRecord) <= 128);

// Python's module has no call that switches on a profile for one run. The shared library in the
// same wheel has, and can apply it to the module's run options. This gives that library's API, if
// it reads the tag "lmprof" from `options`, which shows that both lay them out alike.
const Api* api_for_options(void* get_api_base, const char* version, const void* options) {
  const Api* api = api_from(get_api_base);
  const char* tag = "";
  if (api == nullptr || text_of(api->version) != version || !api->profiles_single_runs() ||
      !api->succeeds(Entry::kRunOptionsGetRunTag, options, &tag))
    return nullptr;
  return std::string_view(tag) == "lmprof" ? api : nullptr;
}

Session* begin_load(const Api* api, const char* version, abi::PhaseEndRecord* load) {
  static constinit std::atomic_flag is_counted;
  if (!is_counted.test_and_set()) session().engine_processes.fetch_add(1);
  return begin_session(api, intern(version), *load);
}

const char* own_prefix() {
  Path prefix;
  return scratch_prefix(new_id(), prefix) ? text_of(intern(prefix.data())).data() : "";
}

Id describe(Session* made, const char* path, std::int64_t threads, bool takes_cache,
            bool gives_cache, bool has_own_profile, std::uint64_t profile_start_ns) {
  describe_session(*made, path, threads);
  made->takes_cache = takes_cache;
  made->is_decoder = takes_cache || gives_cache;
  if (session().hooks == Level::kKernel)
    made->profile.start(has_own_profile ? Owner::kProbe : Owner::kProgram, profile_start_ns);
  return made->context;
}

void add_input(Inputs* inputs, Role role, const std::int64_t* shape, std::size_t rank,
               const void* integers, std::size_t integer_bytes) {
  inputs->add(role, {shape, rank}, integers, integer_bytes);
}

}  // namespace

void* find_python_function(std::string_view name) {
  const python::Function functions[] = {
      {"ort_api", api_for_options},
      {"ort_begin_load", begin_load},
      {"ort_own_prefix", own_prefix},
      {"ort_end_load",
       [](const abi::PhaseEndRecord* load, bool failed) { end_load(*load, failed); }},
      {"ort_describe", describe},
      {"ort_free_session", free_session},
      {"ort_role_of", [](const char* input) { return role_of(input); }},
      {"ort_names_cache", [](const char* text) { return names_cache(text); }},
      {"ort_add_input", add_input},
      {"ort_forget_values", [](Inputs* inputs) { inputs->forget_values(); }},
      {"ort_prepare",
       [](Run* run, Session* running, const Inputs* inputs) {
         return run->prepare(*running, *inputs) == NodeSource::kRunProfile;
       }},
      {"ort_begin",
       [](Run* run, const Inputs* inputs, void* options) { run->begin(*inputs, options); }},
      {"ort_after_call", [](Run* run) { return run->after_call(); }},
      {"ort_end", [](Run* run, bool failed) { run->end(failed); }},
      {"ort_can_end_profile", [](const Session* ended) { return ended->profile.is_idle(); }},
      {"ort_take_profile", [](Session* ended, const char* path) { ended->take_profile(path); }},
      {"ort_note_asynchronous_run", note_asynchronous_run},
  };
  return python::find_in(functions, name);
}

}  // namespace lmprof::probe::onnxruntime
