// Python's module has the runtime linked in, so _lmprof/onnx_runtime.py makes the calls that the C
// API's hooks would.
#include "probe/engines/onnxruntime/python.h"

#include <utility>

#include "probe/engines/onnxruntime/runs.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::onnxruntime {
namespace {

using Owner = SessionProfile::Owner;

// Python holds these, in buffers of zeros.
static_assert(sizeof(Inputs) <= 1280 && sizeof(Run) <= 128 && sizeof(abi::PhaseEndRecord) <= 128);

// The wheel's shared library can switch on a profile in the module's run options, for which the
// module has no call. `options` must be ones whose tag is "lmprof", to show that they are laid out
// alike.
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
  const auto address = [](auto function) { return reinterpret_cast<void*>(+function); };
  const std::pair<std::string_view, void*> functions[] = {
      {"ort_api", address(api_for_options)},
      {"ort_begin_load", address(begin_load)},
      {"ort_own_prefix", address(own_prefix)},
      {"ort_end_load",
       address([](const abi::PhaseEndRecord* load, bool failed) { end_load(*load, failed); })},
      {"ort_describe", address(describe)},
      {"ort_free_session", address(free_session)},
      {"ort_role_of", address([](const char* input) { return role_of(input); })},
      {"ort_names_cache", address([](const char* text) { return names_cache(text); })},
      {"ort_add_input", address(add_input)},
      {"ort_forget_values", address([](Inputs* inputs) { inputs->forget_values(); })},
      {"ort_prepare", address([](Run* run, Session* running) {
         return run->prepare(*running) == NodeSource::kRunProfile;
       })},
      {"ort_begin", address([](Run* run, const Inputs* inputs, void* options) {
         run->begin(*inputs, options);
       })},
      {"ort_after_call", address([](Run* run) { return run->after_call(); })},
      {"ort_end", address([](Run* run, bool failed) { run->end(failed); })},
      {"ort_can_end_profile",
       address([](const Session* ended) { return ended->profile.is_idle(); })},
      {"ort_take_profile", address([](Session* ended, const char* path) {
         ended->profile.take(path, ended->ticks_per_us());
       })},
      {"ort_note_asynchronous_run", address(note_asynchronous_run)},
  };
  for (const auto& [known, function] : functions) {
    if (known == name) return function;
  }
  return nullptr;
}

}  // namespace lmprof::probe::onnxruntime
