#include "record/child.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "record/failure.h"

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
    output.attach();
    sigaction(SIGCHLD, &signals.child_action, nullptr);
    if (signals.must_heed_interrupts) {
      std::signal(SIGINT, SIG_DFL);
      sigdelset(&signals.mask, SIGINT);
    }
    sigprocmask(SIG_SETMASK, &signals.mask, nullptr);
    injection.exec(arguments.data());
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
