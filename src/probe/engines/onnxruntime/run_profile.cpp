#include "probe/engines/onnxruntime/run_profile.h"

#include <pthread.h>
#include <unistd.h>

#include <utility>

#include "probe/engines/onnxruntime/nodes.h"
#include "probe/runtime/pointer_table.h"

namespace lmprof::probe::onnxruntime {
namespace {

// Options are changed only while no run reads them. Runs that share them at once would write their
// profiles to one file.
struct OptionsUse {
  std::uint32_t runs;
  Id files;  // of the profile that the probe has switched on
  bool is_shared;
  bool is_profiled_by_program;
};

constinit PointerTable<OptionsUse, 256> uses;
pthread_mutex_t uses_mutex = PTHREAD_MUTEX_INITIALIZER;

constexpr char kShared[] = "runs on several threads shared their RunOptions, and so their profile";

// False if too many options are in use.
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
    why_none_ = use.is_profiled_by_program
                    ? "the program has ONNX Runtime profile these runs itself"
                : use.is_shared ? kShared
                                : nullptr;
    if (why_none_ != nullptr) return;
    const Id files = new_id();
    if (Path prefix; scratch_prefix(files, prefix) &&
                     api.succeeds(Entry::kRunOptionsEnableProfiling, options, prefix.data())) {
      use.files = files;
    } else {
      why_none_ = "ONNX Runtime's profile needs a folder for temporary files: set TMPDIR";
    }
  });
  options_ = is_known ? options : nullptr;
}

Ticks RunProfile::finish(const Api& api, Id phase, Ticks begin, double ticks_per_us) {
  Id files = 0;
  change_use(options_, [&](OptionsUse& use) {
    if (use.is_shared && why_none_ == nullptr) why_none_ = kShared;
    if (use.runs == 0 || --use.runs > 0 || use.files == 0) return;
    if (!use.is_profiled_by_program) api.succeeds(Entry::kRunOptionsDisableProfiling, options_);
    files = std::exchange(use.files, 0);
  });
  Path path;
  if (why_none_ != nullptr) {
    while (files != 0 && find_scratch_file(files, path) && unlink(path.data()) == 0) {
    }
    return 0;
  }
  why_none_ = "ONNX Runtime wrote no profile that lmprof can read: is TMPDIR full?";
  if (!find_scratch_file(files, path)) return 0;
  const ProfileFile file(path.data());
  unlink(path.data());
  if (file.runs().size() != 1 || file.nodes().empty()) return 0;
  // The profile doesn't say when it started, which is once its file has been opened.
  const ProfileEvent& run = file.runs()[0];
  const ProfileClock clock{begin, static_cast<double>(run.begin_us), ticks_per_us};
  write_nodes(file, run, clock, phase);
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
