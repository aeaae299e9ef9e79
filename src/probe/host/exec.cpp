// The hooks on exec and posix_spawn. They give each new program a probe that it can load, and note
// it in the table of missed programs: see abi/program_start.h. They may run in the child of a
// vfork, so they allocate nothing and touch no ring.
#include <unistd.h>

#include "abi/program_start.h"
#include "probe/host/hooks.h"
#include "probe/runtime/locator.h"
#include "probe/runtime/session.h"

namespace lmprof::probe::host {
namespace {

using abi::Words;

#if defined(__GLIBC__)
constexpr auto kOwnLoader = abi::Loader::kGlibc;
#elif defined(__BIONIC__)
constexpr auto kOwnLoader = abi::Loader::kBionic;
#else
constexpr auto kOwnLoader = abi::Loader::kMusl;
#endif

enum class Lookup { kAsGiven, kInPath };

int start_program(Lookup lookup, const char* name, Words environment, auto start) {
  if (name == nullptr) return start(environment);
  const int errno_before = errno;
  const std::size_t bytes = lookup == Lookup::kInPath ? abi::bytes_to_search_for(name) : 1;
  auto* room = static_cast<char*>(alloca(bytes));
  const std::span buffer(room, bytes);
  return abi::start_program({&session().missed_programs, session_locator(), kOwnLoader},
                            lookup == Lookup::kInPath ? abi::search_path(name, buffer) : name,
                            environment, [&](Words chosen) {
                              errno = errno_before;
                              return start(chosen);
                            });
}

int exec_with(Lookup lookup, const char* name, Words words, Words environment) {
  return lookup == Lookup::kInPath ? execvpe(name, words, environment)
                                   : execve(name, words, environment);
}

// If the environment must change, this calls execve or execvpe, since the function that the program
// called may have no parameter for it.
void exec(Call& call, Lookup lookup, const char* name, Words words, Words environment) {
  call.answer(start_program(lookup, name, environment, [&](Words chosen) {
    return chosen == environment ? call.run<int>() : exec_with(lookup, name, words, chosen);
  }));
}

template <Lookup Where>
void on_exec(Call& call, const char* name, Words words) {
  exec(call, Where, name, words, environ);
}

template <Lookup Where>
void on_exec_with(Call& call, const char* name, Words words, Words environment) {
  exec(call, Where, name, words, environment);
}

// execl, execlp and execle take argv as variadic arguments, up to a null.
template <Lookup Where, bool TakesEnvironment>
void on_exec_list(Call& call) {
  Call::Arguments counted(call);
  const auto* name = counted.next<const char*>();
  Call::Arguments copied = counted;
  std::size_t count = 1;
  while (counted.next<char*>() != nullptr) ++count;
  auto** words = static_cast<char**>(alloca(count * sizeof(char*)));
  for (char*& word : std::span(words, count)) word = copied.next<char*>();
  // The real function is never run, since there may be more arguments than a Call copies from the
  // stack.
  call.answer(start_program(Where, name, TakesEnvironment ? copied.next<Words>() : environ,
                            [&](Words chosen) { return exec_with(Where, name, words, chosen); }));
}

template <Lookup Where>
int on_spawn(int (*real)(pid_t*, const char*, const void*, const void*, Words, Words), pid_t* pid,
             const char* name, const void* actions, const void* attributes, Words words,
             Words environment) {
  return start_program(Where, name, environment, [&](Words chosen) {
    return real(pid, name, actions, attributes, words, chosen);
  });
}

using enum Lookup;

constexpr std::array kExecTable = {
    host_hook<&on_exec<kAsGiven>>("execv"),
    host_hook<&on_exec<kInPath>>("execvp"),
    host_hook<&on_exec_with<kAsGiven>>("execve"),
    host_hook<&on_exec_with<kInPath>>("execvpe"),
    host_hook<&on_exec_list<kAsGiven, false>>("execl"),
    host_hook<&on_exec_list<kInPath, false>>("execlp"),
    host_hook<&on_exec_list<kAsGiven, true>>("execle"),
    host_hook<&on_spawn<kAsGiven>>("posix_spawn", "GLIBC_2.2.5"),
    host_hook<&on_spawn<kInPath>>("posix_spawnp", "GLIBC_2.2.5"),
};

}  // namespace

constinit const HookTable kExecHooks = kExecTable;

}  // namespace lmprof::probe::host
