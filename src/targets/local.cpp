#include "targets/local.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#if defined(__linux__)
#include <sys/prctl.h>
#endif

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <iostream>
#include <optional>
#include <stdexcept>

#include "posix/spawn.h"
#include "targets/builds.h"

namespace lmprof::targets {
namespace {

namespace fs = std::filesystem;

constexpr std::array kRelayedSignals = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

// Read by the signal handler.
volatile std::sig_atomic_t recorder_socket = -1;
volatile std::sig_atomic_t orphaned_command = 0;

// The recorder decides whether the command has had the signal already.
void relay_signal(int signal, siginfo_t* info, void*) {
  const int saved_errno = errno;
  const auto number = static_cast<std::uint8_t>(signal);
  if (orphaned_command == 0) {
    send(recorder_socket, &number, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
  } else if (info->si_code == SI_USER) {
    kill(orphaned_command, signal);
  }
  errno = saved_errno;
}

// Holds the handlers for as long as the command runs.
class SignalHandlers {
 public:
  SignalHandlers() {
    struct sigaction relay {};
    relay.sa_sigaction = relay_signal;
    relay.sa_flags = SA_SIGINFO | SA_RESTART;
    for (std::size_t index = 0; index < kRelayedSignals.size(); ++index) {
      sigaction(kRelayedSignals[index], &relay, &previous_[index]);
    }
    // Where SIGCHLD is ignored, children leave no status to wait for.
    previous_for_children_ = std::signal(SIGCHLD, SIG_DFL);
  }
  SignalHandlers(const SignalHandlers&) = delete;
  SignalHandlers& operator=(const SignalHandlers&) = delete;
  ~SignalHandlers() { restore(); }

  void restore() const {
    std::signal(SIGCHLD, previous_for_children_);
    for (std::size_t index = 0; index < kRelayedSignals.size(); ++index) {
      sigaction(kRelayedSignals[index], &previous_[index], nullptr);
    }
  }

 private:
  std::array<struct sigaction, kRelayedSignals.size()> previous_{};
  void (*previous_for_children_)(int) = SIG_DFL;
};

pid_t start_recorder(std::vector<std::string> words, const SignalHandlers& handlers,
                     const RecordHooks& hooks) {
  const std::vector<char*> arguments = posix::arguments_of(words);
  const pid_t pid = fork();
  if (pid < 0) throw std::runtime_error(std::string("can't start a process: ") + strerror(errno));
  if (pid > 0) return pid;
  handlers.restore();  // a signal that was ignored, as under nohup, stays so for the command
  hooks.before_exec();
  execv(arguments[0], arguments.data());
  std::cerr << "lmprof: can't run the recorder " << words[0] << ": " << std::strerror(errno)
            << ". Install lmprof again, with its lib folder beside its bin folder.\n";
  _exit(kOwnFailure);
}

// Also reaps any orphans that come to this process, except `spared`. Nothing if `pid` is not its
// child.
std::optional<int> wait_for(pid_t pid, pid_t spared = 0) {
  for (;;) {
    siginfo_t next{};
    if (waitid(P_ALL, 0, &next, WEXITED | WNOWAIT) != 0 && errno == EINTR) continue;
    int status = 0;
    const pid_t ended = waitpid(next.si_pid == spared ? pid : next.si_pid, &status, 0);
    if (ended == pid) return status;
    if (ended < 0 && errno != EINTR) return std::nullopt;
  }
}

}  // namespace

fs::path own_recorder(const std::string& own_name) {
  fs::path path = own_libraries(own_name) / kRecorder;
  if (access(path.c_str(), F_OK) == 0) return path;
  throw std::runtime_error("there is no recorder for this machine at " + path.string() +
                           ". Name a device with --on, or on Linux install lmprof with its lib "
                           "folder beside its bin folder.");
}

RecordOutcome record_locally(const RecordRequest& request, const std::string& own_name,
                             const RecordHooks& hooks) {
  const fs::path program = own_recorder(own_name);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) {
    throw std::runtime_error(std::string("can't make a socket pair: ") + std::strerror(errno));
  }
  fcntl(ends[0], F_SETFD, FD_CLOEXEC);
  recorder_socket = ends[0];
#if defined(__linux__)
  // Should the recorder die, the command becomes this process's child, and its status isn't lost.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
#endif

  std::vector<std::string> words = recorder_flags(request);
  words.insert(words.begin(), program);
  if (const fs::path other = build_for_other_libc(own_name); !other.empty())
    words.insert(words.end(), {"--other-libraries", other});
  words.insert(words.end(), {"--output", request.output, "--front", std::to_string(ends[1]), "--"});
  words.insert(words.end(), request.command.begin(), request.command.end());
  const SignalHandlers handlers;
  const pid_t recorder = start_recorder(std::move(words), handlers, hooks);
  close(ends[1]);

  std::int32_t command = 0;
  RecordOutcome outcome{.started = recv(ends[0], &command, sizeof(command), MSG_WAITALL) ==
                                   static_cast<ssize_t>(sizeof(command))};
  if (outcome.started) hooks.command_started();
  std::optional<int> status = wait_for(recorder, command);
  hooks.recorder_ended();
  if (status && WIFSIGNALED(*status)) {
    std::cerr << "lmprof: the recorder was killed by signal " << WTERMSIG(*status) << "."
              << (outcome.started ? " The command runs on, unrecorded.\n" : "\n");
    orphaned_command = command;
    status = outcome.started ? wait_for(command) : std::nullopt;
  }
  // A recorder that was killed after it had reaped the command has sent the exit code.
  std::int32_t sent = kOwnFailure;
  if (!status) recv(ends[0], &sent, sizeof(sent), MSG_DONTWAIT);
  outcome.exit_code = status ? posix::exit_code_of(*status) : sent;
  orphaned_command = 0;
  recorder_socket = -1;
  close(ends[0]);
  return outcome;
}

}  // namespace lmprof::targets
