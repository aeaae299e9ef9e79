// Switches ONNX Runtime's profiler on for one run, and reads the file that it writes. Also tracks
// which run options are shared between threads or profiled by the program.
#include "probe/engines/onnxruntime/run_profile.h"

#include <pthread.h>
#include <unistd.h>

#include "probe/engines/onnxruntime/nodes.h"
#include "probe/engines/onnxruntime/waiting.h"
#include "probe/runtime/pointer_table.h"
#include "probe/runtime/steps.h"
#include "probe/runtime/system.h"

namespace lmprof::probe::onnxruntime {
namespace {

// How one set of run options is in use. Two runs that use it at once would write their profiles to
// one file. So the second waits for the one that is being profiled, and the probe never changes
// those options again.
struct OptionsUse {
  std::uint32_t runs;
  bool is_profiled_by_probe;
  bool is_shared;
  bool is_profiled_by_program;
};

constinit PointerTable<OptionsUse, 256> uses;
pthread_mutex_t uses_mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t was_switched_off = PTHREAD_COND_INITIALIZER;

// Applies `change` to the options' entry, under the lock. False if too many options are in use.
template <class Change>
bool change_use(const void* options, Change change) {
  pthread_mutex_lock(&uses_mutex);
  OptionsUse* use = uses.find_or_add(options);
  if (use != nullptr) {
    change(*use);
    if (use->runs == 0 && !use->is_shared && !use->is_profiled_by_program) uses.erase(options);
  }
  pthread_mutex_unlock(&uses_mutex);
  return use != nullptr;
}

}  // namespace

void RunProfile::start(const Api& api, void* options) {
  why_none_ = "too many runs were under way at once";
  const bool is_known = change_use(options, [&](OptionsUse& use) {
    use.is_shared = use.runs++ > 0 || use.is_shared;
    for (const timespec deadline = longest_wait();
         use.is_profiled_by_probe &&
         pthread_cond_timedwait(&was_switched_off, &uses_mutex, &deadline) == 0;) {
    }
    if (use.is_profiled_by_program) {
      why_none_ = "the program has ONNX Runtime profile these runs itself";
    } else if (use.is_shared) {
      why_none_ = "runs on several threads shared their RunOptions, and would share a profile";
    } else {
      why_none_ = "ONNX Runtime's profile needs a folder for temporary files: set TMPDIR";
      const Id files = new_id();
      Path prefix;
      use.is_profiled_by_probe =
          scratch_prefix(files, prefix) &&
          api.succeeds(Entry::kRunOptionsEnableProfiling, options, prefix.data());
      if (use.is_profiled_by_probe) files_ = files;
    }
  });
  options_ = is_known ? options : nullptr;
}

Ticks RunProfile::finish(const Api& api, Id phase, Ticks begin, double ticks_per_us,
                         const ModelFile& model) {
  change_use(options_, [&](OptionsUse& use) {
    if (use.runs > 0) --use.runs;
    if (files_ == 0) return;
    if (!use.is_profiled_by_program) api.succeeds(Entry::kRunOptionsDisableProfiling, options_);
    use.is_profiled_by_probe = false;
    pthread_cond_broadcast(&was_switched_off);
  });
  if (files_ == 0) return 0;
  why_none_ =
      "ONNX Runtime wrote no profile that lmprof can read, as when a run fails or TMPDIR is full";
  Path path;
  if (!find_scratch_file(files_, path)) return 0;
  const ProfileFile file(path.data());
  unlink(path.data());
  if (file.runs().size() != 1 || file.runs()[0].thread != thread_id() || file.nodes().empty())
    return 0;
  // The profile doesn't say when it started, which is some time into the call, once its file is
  // open. So its run is aligned with the start of the call.
  const ProfileEvent& run = file.runs()[0];
  const ProfileClock clock{begin, static_cast<double>(run.begin_us), ticks_per_us};
  write_nodes(file, run, clock, phase, model);
  charge_step(file.nodes().size() * op_costs::kProfiledNode);
  return clock.at(run.end_us + 1);
}

void set_profiled_by_program(const void* options, bool is_profiled) {
  change_use(options, [&](OptionsUse& use) { use.is_profiled_by_program = is_profiled; });
}

void set_used_unseen(const void* options) {
  change_use(options, [](OptionsUse& use) { use.is_shared = true; });
}

void forget_run_options(const void* options) {
  change_use(options, [](OptionsUse& use) { use = {}; });
}

}  // namespace lmprof::probe::onnxruntime
