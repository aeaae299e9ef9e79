// The entry point of the probe that `record --pid` loads, and the thread that installs its hooks
// and removes them again. abi/attachment.h has the protocol.
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>
#include <ctime>
#include <utility>

#include "abi/attachment.h"
#include "probe/attach/interpreter.h"
#include "probe/engines/all.h"
#include "probe/engines/dispatch.h"
#include "probe/hooks/loader_counters.h"
#include "probe/hooks/patcher.h"
#include "probe/host/hooks.h"
#include "probe/runtime/late_start.h"
#include "probe/runtime/locator.h"
#include "probe/runtime/session.h"

namespace lmprof::probe {

extern "C" {
[[gnu::visibility("default")]] constinit abi::Attachment lmprof_attachment{
    abi::kSessionVersion, abi::Presence::kAway, -1};
}

namespace {

constexpr std::uint32_t kNoRecording = ~0U;
constexpr std::int64_t kRoundUs = 50'000;

constexpr auto kAttachable = [] {
  std::array engines = kEngines;
  std::ranges::replace_if(
      engines, [](const Engine& engine) { return engine.arrive == nullptr; }, Engine{});
  return engines;
}();
// No hook on dlsym or exec: this thread finds new libraries, and the recorder new processes.
constexpr auto kHookTables =
    hook_tables_of<kAttachable>(std::array{&kUnloadHooks, &host::kUnwindingHooks});

constinit std::array<char, 512> given_locator{};
constinit std::array<char, 4096> given_folder{};

// A child has the hooks but not this thread. They record nothing until the recorder attaches there.
void after_fork_in_child() {
  detail::own_recording = kNoRecording;
  lmprof_attachment.presence = abi::Presence::kAway;
}

bool join_session() {
  starts_late = true;
  detail::own_recording = kNoRecording;
  if (!attach_session(given_locator.data())) return false;
  lmprof_attachment.descriptor = kept_session_file();
  tell_engines(kAttachable, &Engine::start);
  host::observe_unwinding(
      [](const void* frame) { tell_engines(kAttachable, &Engine::leave_frames_up_to, frame); });
  return true;
}

bool has_recorder() {
  struct flock lock = abi::recorders_lock();
  return takes_part() && fcntl(kept_session_file(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

std::int64_t cpu_time_of_program_us() {
  const auto read = [](clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return std::int64_t{time.tv_sec} * 1'000'000 + time.tv_nsec / 1000;
  };
  return read(CLOCK_PROCESS_CPUTIME_ID) - read(CLOCK_THREAD_CPUTIME_ID);
}

void stay_while_recorded() {
  std::int64_t used_before_us = cpu_time_of_program_us();
  for (unsigned round = 1; has_recorder(); ++round) {
    usleep(kRoundUs);
    hook_new_modules();
    if (round % 2 != 0) continue;
    // Less than 2% of one core.
    const std::int64_t used_us = is_busy_since_arrival ? cpu_time_of_program_us() : 0;
    if (used_us - std::exchange(used_before_us, used_us) < 2 * kRoundUs / 50)
      is_busy_since_arrival = false;
    lmprof_attachment.presence = abi::Presence::kPresent;
  }
}

void* visit(void*) {
  prctl(PR_SET_NAME, "lmprof");
  if (!is_attached() && !join_session()) {
    lmprof_attachment.presence = abi::Presence::kFoundNoSession;
    return nullptr;
  }
  const std::uint32_t recording = session().recording;
  detail::clock_source = session().clock;
  is_busy_since_arrival = true;
  remove_hooks();  // those that a fork has left
  tell_engines(kAttachable, &Engine::arrive);
  install_hooks(kHookTables, nullptr);
  // Only now, so that no phase is recorded with some of the hooks.
  detail::own_recording = recording;
  python::arrive(given_folder.data(),
                 [](const char* name) { return find_python_function(kAttachable, name); });

  stay_while_recorded();

  detail::own_recording = kNoRecording;
  remove_hooks();
  tell_engines(kAttachable, &Engine::leave);
  python::leave();
  lmprof_attachment.presence = abi::Presence::kAway;
  return nullptr;
}

}  // namespace

// It runs on one of the program's threads, with all signals blocked. The new thread inherits that.
extern "C" [[gnu::visibility("default")]] std::uintptr_t lmprof_attach(const char* locator,
                                                                       const char* folder) {
  std::atomic<abi::Presence>& presence = lmprof_attachment.presence;
  abi::Presence before = presence;
  if (before == abi::Presence::kArriving || before == abi::Presence::kPresent ||
      !presence.compare_exchange_strong(before, abi::Presence::kArriving)) {
    return 0;
  }
  if (static constinit std::atomic_flag follows_forks; !follows_forks.test_and_set())
    pthread_atfork(nullptr, nullptr, after_fork_in_child);
  std::snprintf(given_locator.data(), given_locator.size(), "%s", locator);
  std::snprintf(given_folder.data(), given_folder.size(), "%s", folder);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 2 << 20);  // musl's usual one is too small for Python
  pthread_t thread{};
  if (pthread_create(&thread, &attributes, visit, nullptr) != 0) {
    presence = before;
    return 0;
  }
  pthread_detach(thread);
  return 1;
}

}  // namespace lmprof::probe
