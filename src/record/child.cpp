#include "record/child.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "abi/session.h"
#include "record/failure.h"
#include "record/shared_session.h"

namespace lmprof::record {
namespace {

// The user's own entries come first, so that they take effect as they would without lmprof.
void append_to_variable(const char* name, const std::string& value) {
  const char* old = std::getenv(name);
  setenv(name, (old != nullptr && *old != '\0' ? std::string(old) + ":" + value : value).c_str(),
         1);
}

[[noreturn]] void throw_exec_failure(const std::string& program, int error) {
  if (error == ENOENT) {
    throw Failure(program + ": command not found. Check the name, or give its path.", kNotFound);
  }
  throw Failure(program + ": can't be run: " + std::strerror(error) +
                    ". Check that it is an executable program.",
                kNotExecutable);
}

}  // namespace

std::string Child::preload_path(const std::filesystem::path& probe) {
  probe_file_ = FileDescriptor(open(probe.c_str(), O_RDONLY | O_CLOEXEC));
  if (!probe_file_.is_open()) {
    throw Failure("can't open the probe " + probe.string() + ": " + std::strerror(errno) +
                  ". Install lmprof again.");
  }
  // LD_PRELOAD has no way to quote these.
  const bool is_plain = probe.string().find_first_of(" :$") == std::string::npos;
  return is_plain ? probe.string() : path_of_descriptor(probe_file_.get());
}

Child::Child(const std::vector<std::string>& command, const std::filesystem::path& probe,
             const std::string& session_locator, const InheritedSignals& signals) {
  const std::string preload = preload_path(probe);
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  // The pipe closes when exec succeeds, and carries errno when it fails.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) == 0) pid_ = fork();
  if (pid_ < 0) throw Failure(std::string("can't start a process: ") + std::strerror(errno));
  const FileDescriptor outcome(ends[0]);
  if (pid_ == 0) {
    append_to_variable("LD_PRELOAD", preload);
    // ASan refuses to start behind a preloaded library. This one replaces none of its functions.
    append_to_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
    setenv(abi::kSessionVariable, session_locator.c_str(), 1);
    sigaction(SIGCHLD, &signals.child_action, nullptr);
    sigprocmask(SIG_SETMASK, &signals.mask, nullptr);
    execvp(arguments[0], arguments.data());
    const int error = errno;
    [[maybe_unused]] const ssize_t ignored = write(ends[1], &error, sizeof(error));
    _exit(kNotFound);
  }
  close(ends[1]);
  int error = 0;
  if (read(outcome.get(), &error, sizeof(error)) == sizeof(error)) {
    waitpid(pid_, nullptr, 0);
    throw_exec_failure(command.front(), error);
  }
}

}  // namespace lmprof::record
