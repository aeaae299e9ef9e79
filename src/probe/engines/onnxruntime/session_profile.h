// Gets nodes from a profile of a whole ONNX Runtime session. That is either one that the program
// asked for, or the probe's own on a release before 1.25, which can't profile single runs. The
// runtime holds the events in memory until the profile is ended, and can't start it again.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <ctime>

#include "probe/engines/onnxruntime/model_file.h"
#include "probe/runtime/scratch_files.h"

namespace lmprof::probe::onnxruntime {

class SessionProfile {
 public:
  enum class Owner : std::uint32_t { kNobody, kProgram, kProbe, kParent };

  // The probe ends its own profile after this many runs. A large model has thousands of events in
  // each, and the runtime keeps only a million.
  static constexpr std::uint32_t kOwnRuns = 100;
  // At --level auto, the probe ends its profile after this many steps of generation. The later
  // steps then show the true speed.
  static constexpr std::uint32_t kOwnSteps = 3;
  // Only this many runs are read from the program's profile, since analysis keeps only so many
  // phases open for late kernels.
  static constexpr std::uint32_t kProgramsRuns = 1000;

  ~SessionProfile();

  // `start_ns` is when the runtime says that the profile started. It is 0 if the session is not
  // profiled.
  void start(Owner owner, std::uint64_t start_ns);
  Owner owner() const;

  // Waits while the probe's profile is about to be ended, which no run may overlap. Gives the run's
  // index in the log, or -1 if its nodes will not be read.
  int enter_run(bool generates);
  void begin_run(int place, Id phase);
  // True if the caller must now end the profile, and call `take`.
  bool leave_run(int place);
  // Whether the profile can be ended now: no run is under way, and this is not the child of a fork.
  bool is_idle() const;
  // Writes the nodes in the ended profile, and removes the file if it is the probe's.
  void take(const char* path, double ticks_per_us, const ModelFile& model);

 private:
  struct LoggedRun {
    Id phase;
    std::int32_t thread;
    Ticks begin;
    double begin_us;  // since the profile's start
    double end_us;
  };

  double elapsed_us() const;
  bool has_enough() const;

  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t was_taken_ = PTHREAD_COND_INITIALIZER;
  std::atomic<Owner> owner_ = Owner::kNobody;
  std::atomic<std::uint32_t> active_runs_ = 0;
  std::uint32_t logged_runs_ = 0;
  std::uint32_t logged_steps_ = 0;
  std::uint64_t start_ns_ = 0;
  clockid_t clock_ = CLOCK_REALTIME;
  pid_t process_ = 0;
  std::int32_t ending_thread_ = 0;
  bool has_waited_in_vain_ = false;
  LoggedRun* log_ = nullptr;
};

}  // namespace lmprof::probe::onnxruntime
