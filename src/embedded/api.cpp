// lmprof_start and lmprof_stop, with which a program that links liblmprof.a records itself.
#include <pthread.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "abi/protocol.h"
#include "embedded/recorder.h"
#include "lmprof/lmprof.h"
#include "probe/c_api.h"
#include "probe/runtime/locator.h"
#include "probe/runtime/session.h"
#include "record/common/failure.h"

namespace lmprof::embedded {
namespace {

std::mutex turn;
Recorder* recorder = nullptr;  // never destroyed, since other threads may outlive main
bool is_forked_copy = false;

void set_api(const lmprof_api* api) { __atomic_store_n(&lmprof_api_table, api, __ATOMIC_RELEASE); }

// Runs after the constructor in lmprof.h, which looks for a preloaded probe. A static program has
// none, so under `lmprof record` it joins the recorder's session here.
[[gnu::constructor(102)]] void join_lmprof_record() {
#if defined(__linux__)
  if (lmprof_is_recording() == 0 && probe::attach_session(std::getenv(abi::kSessionVariable)))
    set_api(probe::c_api());
#endif
}

// Stops recording in the child of a fork. The child has no thread that drains its rings, and the
// trace's file belongs to its parent.
void stop_in_child() {
  set_api(nullptr);
  if (probe::is_attached()) probe::session().level = abi::Level::kOff;
  is_forked_copy = true;
}

void start(const char* path) {
  if (path == nullptr || *path == '\0')
    throw record::Failure("lmprof_start needs the path of a file to write.");
  if (is_forked_copy) {
    throw record::Failure(
        "the child of a process that has recorded can't record too. Use `lmprof record`, which "
        "follows every process.");
  }
  const std::lock_guard lock(turn);
  if (recorder != nullptr && recorder->is_recording())
    throw record::Failure("a recording is running already. Call lmprof_stop first.");
  if (lmprof_is_recording() != 0) return;  // under `lmprof record`
  if (recorder == nullptr) {
    recorder = new Recorder;
    pthread_atfork(nullptr, nullptr, stop_in_child);
    std::atexit([] { lmprof_stop(); });
  }
  recorder->start(path);
  set_api(probe::c_api());
}

void stop() {
  if (is_forked_copy) return;
  const std::lock_guard lock(turn);
  if (recorder == nullptr || !recorder->is_recording()) return;
  set_api(nullptr);
  recorder->stop();
}

// Runs the action, and turns an exception into a message, since the caller may be C.
const char* message_of(auto action) {
  static thread_local std::array<char, 1024> message;
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    std::snprintf(message.data(), message.size(), "%s", error.what());
    return message.data();
  }
}

}  // namespace
}  // namespace lmprof::embedded

const char* lmprof_start(const char* path) {
  return lmprof::embedded::message_of([&] { lmprof::embedded::start(path); });
}

const char* lmprof_stop(void) { return lmprof::embedded::message_of(lmprof::embedded::stop); }
