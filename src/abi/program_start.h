// Chooses the probe for a program that is about to be started, and notes the program in the table
// of missed ones. The recorder does this for the command, and the probe for each program that the
// command starts.
//
// A loader that can't use the preloaded probe complains on standard error, or refuses to run the
// program. So each program gets the probe for its own C library, or none. This may run in the child
// of a vfork, so it allocates nothing.
#pragma once

#include <alloca.h>
#include <sys/resource.h>
#include <sys/xattr.h>

#include <charconv>
#include <optional>

#include "abi/program_file.h"
#include "abi/protocol.h"

namespace lmprof::abi {

// A null-terminated array of strings, such as argv or environ.
using Words = char* const*;

// Indexed by Loader. If lmprof has probes for several C libraries, each variable holds the path of
// the probe for one of those libraries.
inline constexpr std::array kProbeVariables = {"LMPROF_GLIBC_PROBE", "LMPROF_MUSL_PROBE",
                                               "LMPROF_BIONIC_PROBE"};
inline const char* probe_variable(Loader loader) {
  return kProbeVariables[static_cast<std::size_t>(loader)];
}

// The recorder or probe that starts the program.
struct Starter {
  MissedPrograms* missed;
  std::string_view locator;  // of the starter's session: see locator.h
  Loader loader;             // the one that the starter's probe is built for
};

namespace detail {

// The value in an environment's "NAME=value" entry. Null if the entry has another name.
inline const char* value_of(const char* entry, std::string_view name) {
  return std::strncmp(entry, name.data(), name.size()) == 0 && entry[name.size()] == '='
             ? entry + name.size() + 1
             : nullptr;
}

inline const char* value_in(Words environment, std::string_view name) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    if (const char* value = value_of(*environment, name)) return value;
  }
  return "";
}

// The probe's path in a list such as LD_PRELOAD. Empty if it is not there.
inline std::string_view probe_among(const char* paths) {
  while (*paths != '\0') {
    const std::string_view path(paths, std::strcspn(paths, ": "));
    if (file_name_of(path) == kProbeFile) return path;
    paths += path.size() + std::strspn(paths + path.size(), ": ");
  }
  return {};
}

inline bool can_read(std::string_view path) {
  auto* text = static_cast<char*>(alloca(path.size() + 1));
  *std::ranges::copy(path, text).out = '\0';
  // The loader searches for a bare name.
  return path.find('/') == std::string_view::npos || access(text, R_OK) == 0;
}

// Whether `ulimit -v` or `ulimit -d` is under 128 MiB. The probe takes about a quarter of that.
inline bool has_little_address_space() {
  constexpr rlim_t kLeast = 128 << 20;
  return std::ranges::any_of(std::array{RLIMIT_AS, RLIMIT_DATA}, [](auto resource) {
    rlimit limit{};
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur < kLeast;
  });
}

// Whether nothing can keep the program from being recorded: its loader will preload the probe, and
// the probe can open the session by its path.
inline bool is_sure_to_join(const char* program, std::string_view locator) {
  struct stat status {};
  const bool gains_privileges = stat(program, &status) != 0 ||
                                (status.st_mode & (S_ISUID | S_ISGID)) != 0 ||
                                getxattr(program, "security.capability", nullptr, 0) > 0 ||
                                geteuid() != getuid() || getegid() != getgid();
  // The locator is "file:<inode>:...:<path>". It ends its variable, so a zero byte follows the
  // path.
  const char* inode = locator.data() + locator.find(':') + 1;
  std::uint64_t number = 0;
  std::from_chars(inode, locator.data() + locator.size(), number);
  const char* session = locator.data() + locator.rfind(':') + 1;
  return !gains_privileges && locator.starts_with("file:") && access(session, R_OK | W_OK) == 0 &&
         stat(session, &status) == 0 && status.st_ino == number;
}

struct Choice {
  Missed entry = Missed::kNothing;
  std::optional<std::string_view> probe;  // replaces the probe in the environment; empty removes it
};

inline Choice choose_probe(const Starter& starter, const char* path, Words environment) {
  const std::string_view name = file_name_of(path);
  const std::string_view locator = value_in(environment, kSessionVariable);
  const std::string_view given = probe_among(value_in(environment, "LD_PRELOAD"));
  if (!locator.empty() && locator != starter.locator) return {Missed::kOtherLmprof};
  // Python runs ldconfig without an environment whenever it looks for a library.
  if (name == "ldconfig") return {};
  if (given.empty()) return {Missed::kWithoutVariables};
  if (!can_read(given)) return {Missed::kProbeOutOfReach, ""};
  if (has_little_address_space()) return {Missed::kLittleAddressSpace, ""};

  const Missed awaited = locator.empty() ? Missed::kWithoutVariables : Missed::kNotHeardFrom;
  const Loader loader = loader_of(path);
  if (loader == starter.loader)
    return {is_sure_to_join(path, locator) ? Missed::kSureToJoin : awaited};
  // A loader or an emulator that is run as a program goes on to run another program, whose probe
  // would report under another name. So it gets no entry.
  if (loader == Loader::kUnknown || name.starts_with("ld-") || name == "ld.so" ||
      name.starts_with("qemu-")) {
    return {locator.empty() ? awaited : Missed::kNothing};
  }
  if (loader == Loader::kNone) return {Missed::kStatic};
  if (loader == Loader::kOtherProcessor) return {Missed::kOtherProcessor, ""};
  const std::string_view other = value_in(environment, probe_variable(loader));
  return !other.empty() && can_read(other) ? Choice{awaited, other}
                                           : Choice{Missed::kOtherLibc, ""};
}

// Calls `start` with a copy of the environment in which each path of the probe is replaced by
// `probe`.
int start_with_probe(std::string_view probe, Words environment, auto start) {
  std::size_t count = 0;
  while (environment[count] != nullptr) ++count;
  auto** changed = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  char** next = changed;
  for (; *environment != nullptr; ++environment) {
    const char* value = nullptr;
    for (const char* name : {"LD_PRELOAD", kIttVariable, kNvtxVariable})
      value = value != nullptr ? value : value_of(*environment, name);
    const std::string_view old = value != nullptr ? probe_among(value) : "";
    if (old.empty()) {
      *next++ = *environment;
    } else if (!probe.empty() || old != value) {
      // Removing the probe may leave an empty item in a list, which loaders ignore.
      *next = static_cast<char*>(alloca(std::strlen(*environment) + probe.size() + 1));
      char* end = std::copy<const char*>(*environment, old.data(), *next++);
      end = std::ranges::copy(probe, end).out;
      *std::ranges::copy(std::string_view(old.data() + old.size()), end).out = '\0';
    }
  }
  *next = nullptr;
  return start(changed);
}

}  // namespace detail

// Starts the program at `path` by calling `start` with the environment to use. That is
// `environment` itself unless the probe in it must change. `start` gives zero on success, and this
// gives what `start` gave.
int start_program(const Starter& starter, const char* path, Words environment, auto start) {
  const detail::Choice choice = detail::choose_probe(starter, path, environment);
  MissedProgram* entry = choice.entry != Missed::kNothing
                             ? starter.missed->enter(file_name_of(path), choice.entry)
                             : nullptr;
  const int failure = choice.probe ? detail::start_with_probe(*choice.probe, environment, start)
                                   : start(environment);
  if (failure != 0 && entry != nullptr) entry->why = Missed::kNothing;
  return failure;
}

}  // namespace lmprof::abi
