// A program's environment is its parent's to choose, so the probe only takes note of it. These
// hooks may run in the child of a vfork: they allocate nothing and touch no ring.
#include <unistd.h>

#include <array>
#include <span>
#include <string_view>

#include "abi/protocol.h"
#include "probe/host/hooks.h"
#include "probe/runtime/locator.h"
#include "probe/runtime/names.h"

namespace lmprof::probe::host {
namespace {

using Words = char* const*;

std::string_view value_in(Words environment, std::string_view name) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    if (entry.size() > name.size() && entry.starts_with(name) && entry[name.size()] == '=')
      return *environment + name.size() + 1;
  }
  return {};
}

using Names = std::span<std::atomic<NameId>>;

// Where the session keeps the names of such programs. Empty for one that will be recorded.
Names places_to_report(std::string_view name, Words environment) {
  const std::string_view locator = value_in(environment, abi::kSessionVariable);
  if (!locator.empty() && locator != session_locator())
    return {&session().taken_by_another_lmprof, 1};
  const bool has_probe =
      value_in(environment, "LD_PRELOAD").find(abi::kProbeFile) != std::string_view::npos;
  // Python runs ldconfig like this whenever it looks for a library.
  if ((has_probe && !locator.empty()) || name == "ldconfig") return {};
  return session().started_without_probe;
}

// Null if the name is there already, or there is no room.
std::atomic<NameId>* add_name(Names places, std::string_view name) {
  for (std::atomic<NameId>& place : places) {
    NameId held = place;
    if (held == 0 && place.compare_exchange_strong(held, intern(name))) return &place;
    if (text_of(held) == name) break;
  }
  return nullptr;
}

// `start` gives anything but zero if the program could not be started.
int watch_start(const char* path, Words environment, auto start) {
  std::string_view name = path != nullptr ? path : "";
  name.remove_prefix(name.rfind('/') + 1);
  std::atomic<NameId>* place = add_name(places_to_report(name, environment), name);
  const int failure = start();
  if (place != nullptr && failure != 0) *place = 0;
  return failure;
}

int on_exec(int (*real)(const char*, Words), const char* path, Words words) {
  return watch_start(path, environ, [&] { return real(path, words); });
}

int on_exec_with(int (*real)(const char*, Words, Words), const char* path, Words words,
                 Words environment) {
  return watch_start(path, environment, [&] { return real(path, words, environment); });
}

int on_spawn(int (*real)(pid_t*, const char*, const void*, const void*, Words, Words), pid_t* pid,
             const char* path, const void* actions, const void* attributes, Words words,
             Words environment) {
  return watch_start(path, environment,
                     [&] { return real(pid, path, actions, attributes, words, environment); });
}

constexpr std::array kHooks = {
    host_hook<on_exec>("execv"),
    host_hook<on_exec>("execvp"),
    host_hook<on_exec_with>("execve"),
    host_hook<on_exec_with>("execvpe"),
    host_hook<on_spawn>("posix_spawn", "GLIBC_2.2.5"),
    host_hook<on_spawn>("posix_spawnp", "GLIBC_2.2.5"),
};

}  // namespace

constinit const HookTable kExecHooks = kHooks;

}  // namespace lmprof::probe::host
