// Logs each run's thread and times while an ONNX Runtime session is profiled, and matches the
// profile's runs with that log once it has ended.
#include "probe/engines/onnxruntime/session_profile.h"

#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <ctime>
#include <span>

#include "probe/engines/onnxruntime/nodes.h"
#include "probe/engines/onnxruntime/waiting.h"
#include "probe/runtime/system.h"

namespace lmprof::probe::onnxruntime {

SessionProfile::~SessionProfile() { std::free(log_); }

void SessionProfile::start(Owner owner, std::uint64_t start_ns) {
  if (start_ns == 0) return;
  log_ = static_cast<LoggedRun*>(std::calloc(kProgramsRuns, sizeof(LoggedRun)));
  start_ns_ = start_ns;
  // `start_ns` is on C++'s high_resolution_clock. That is the wall clock in libstdc++ and the
  // monotonic one in libc++, so the nearer of the two is taken.
  clock_ = CLOCK_REALTIME;
  const double by_wall_clock = std::abs(elapsed_us());
  clock_ = CLOCK_MONOTONIC;
  if (std::abs(elapsed_us()) > by_wall_clock) clock_ = CLOCK_REALTIME;
  process_ = getpid();
  owner_ = owner;
}

// A forked child has a copy of the events, but the profile's file is its parent's.
SessionProfile::Owner SessionProfile::owner() const {
  const Owner owner = owner_;
  return owner == Owner::kNobody || process_ == getpid() ? owner : Owner::kParent;
}

double SessionProfile::elapsed_us() const {
  return static_cast<double>(static_cast<std::int64_t>(abi::clock_ns(clock_) - start_ns_)) / 1000;
}

bool SessionProfile::has_enough() const {
  return owner_ == Owner::kProbe &&
         (logged_runs_ >= kOwnRuns || (session().ops_overhead > 0 && logged_steps_ >= kOwnSteps));
}

int SessionProfile::enter_run(bool generates) {
  const timespec deadline = longest_wait();
  pthread_mutex_lock(&mutex_);
  // The wait has a limit, since the thread that should end the profile may have been interrupted.
  while (has_enough() && !has_waited_in_vain_ && ending_thread_ != thread_id())
    has_waited_in_vain_ = pthread_cond_timedwait(&was_taken_, &mutex_, &deadline) != 0;
  ++active_runs_;
  const std::uint32_t place = logged_runs_;
  const bool has_room = owner_ != Owner::kNobody && place < kProgramsRuns;
  if (has_room) ++logged_runs_;
  if (generates) ++logged_steps_;
  pthread_mutex_unlock(&mutex_);
  return has_room && log_ != nullptr ? static_cast<int>(place) : -1;
}

void SessionProfile::begin_run(int place, Id phase) {
  log_[place] = {phase, thread_id(), now(), elapsed_us()};
}

bool SessionProfile::leave_run(int place) {
  pthread_mutex_lock(&mutex_);
  if (place >= 0) log_[place].end_us = elapsed_us();
  const bool is_due = --active_runs_ == 0 && has_enough();
  if (is_due) ending_thread_ = thread_id();
  pthread_mutex_unlock(&mutex_);
  return is_due;
}

bool SessionProfile::is_idle() const { return active_runs_ == 0 && process_ == getpid(); }

void SessionProfile::take(const char* path, double ticks_per_us, const ModelFile& model) {
  if (this->owner() == Owner::kNobody || this->owner() == Owner::kParent) return;
  const ProfileFile file(path);
  pthread_mutex_lock(&mutex_);
  const Owner owner = owner_.exchange(Owner::kNobody);
  const std::size_t count = log_ != nullptr && owner != Owner::kNobody ? logged_runs_ : 0;
  for (const LoggedRun& logged : std::span(log_, count)) {
    for (const ProfileEvent& run : file.runs()) {
      const double middle_us = static_cast<double>(run.begin_us + run.end_us + 1) / 2;
      if (run.thread == logged.thread && middle_us >= logged.begin_us && middle_us <= logged.end_us)
        write_nodes(file, run, {logged.begin, logged.begin_us, ticks_per_us}, logged.phase, model);
    }
  }
  if (owner == Owner::kProbe) unlink(path);
  pthread_cond_broadcast(&was_taken_);
  pthread_mutex_unlock(&mutex_);
}

}  // namespace lmprof::probe::onnxruntime
