// Starts the recorded command with the signal state that the recorder inherited, and waits for it.
#include "record/launch/child.h"

#include <sys/resource.h>
#include <sys/wait.h>

#include <cerrno>
#include <cstring>

#include "posix/spawn.h"
#include "record/common/failure.h"

namespace lmprof::record {
namespace {

[[noreturn]] void throw_exec_failure(const std::string& program, int error) {
  if (error == ENOENT) {
    throw Failure(program + ": command not found. Check the name, or give its path.", kNotFound);
  }
  throw Failure(program + ": can't be run: " + std::strerror(error) +
                    ". Check that it is an executable program.",
                kNotExecutable);
}

}  // namespace

Child::Child(const std::vector<std::string>& command, const Injection& injection,
             InheritedSignals signals, const OutputRelay& output) {
  const auto exec = [&](char* const* words) {
    output.attach();
    sigaction(SIGCHLD, &signals.child_action, nullptr);
    if (signals.must_heed_interrupts) {
      std::signal(SIGINT, SIG_DFL);
      sigdelset(&signals.mask, SIGINT);
    }
    sigprocmask(SIG_SETMASK, &signals.mask, nullptr);
    injection.exec(words);
  };
  const int error = posix::spawn(command, {.exec = exec}, pid_);
  if (pid_ < 0) throw Failure(std::string("can't start a process: ") + std::strerror(error));
  if (error != 0) throw_exec_failure(command.front(), error);
}

std::optional<Child::End> Child::end() const {
  siginfo_t info{};
  if (waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return End{kOwnFailure};
  if (info.si_pid == 0) return std::nullopt;
  return info.si_code == CLD_EXITED ? End{info.si_status}
                                    : End{128 + info.si_status, info.si_status};
}

double Child::reap() const {
  rusage usage{};
  wait4(pid_, nullptr, 0, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024;
}

}  // namespace lmprof::record
