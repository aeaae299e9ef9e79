// Runs the recorder as a child of lmprof, relays signals to it, and gets the command's exit code
// even if the recorder is killed.
#include "targets/local.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#if defined(__linux__)
#include <sys/prctl.h>
#endif

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <iostream>
#include <map>
#include <optional>
#include <stdexcept>
#include <utility>

#include "abi/protocol.h"
#include "posix/descriptor.h"
#include "posix/spawn.h"
#include "targets/builds.h"
#include "trace/chunk.h"

namespace lmprof::targets {
namespace {

namespace fs = std::filesystem;

// Read by the signal handler.
volatile std::sig_atomic_t recorder_socket = -1;
volatile std::sig_atomic_t orphaned_command = 0;

// Reports the signal to the recorder, which decides whether the command has had it already. If the
// recorder is dead, passes a signal from `kill` straight to the command.
void relay_signal(int signal, siginfo_t* info, void*) {
  const int saved_errno = errno;
  const auto number = static_cast<std::uint8_t>(signal);
  if (orphaned_command == 0) {
    send(recorder_socket, &number, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
  } else if (info->si_code == SI_USER && signal != SIGUSR1) {
    kill(orphaned_command, signal);
  }
  errno = saved_errno;
}

// Installs relay_signal while the command runs, and then restores the earlier handlers.
class SignalHandlers {
 public:
  explicit SignalHandlers(const RecordRequest& request) {
    struct sigaction relay {};
    relay.sa_sigaction = relay_signal;
    relay.sa_flags = SA_SIGINFO | SA_RESTART;
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT})
      sigaction(signal, &relay, &previous_[signal]);
    if (request.drops_detail()) sigaction(SIGUSR1, &relay, &previous_[SIGUSR1]);
    // Where SIGCHLD is ignored, children leave no status to wait for.
    previous_for_children_ = std::signal(SIGCHLD, SIG_DFL);
  }
  SignalHandlers(const SignalHandlers&) = delete;
  SignalHandlers& operator=(const SignalHandlers&) = delete;
  ~SignalHandlers() { restore(); }

  void restore() const {
    std::signal(SIGCHLD, previous_for_children_);
    for (const auto& [signal, action] : previous_) sigaction(signal, &action, nullptr);
  }

 private:
  std::map<int, struct sigaction> previous_;
  void (*previous_for_children_)(int) = SIG_DFL;
};

// Gives the recorder's process id. If it can't be run, prints a message and gives no value.
std::optional<pid_t> start_recorder(const std::vector<std::string>& words,
                                    const SignalHandlers& handlers, const RecordHooks& hooks) {
  const auto exec = [&](char* const* arguments) {
    handlers.restore();  // a signal that was ignored, as under nohup, stays so for the command
    hooks.before_exec();
    execv(arguments[0], arguments);
  };
  pid_t pid = 0;
  const int error = posix::spawn(words, {.exec = exec}, pid);
  if (pid < 0) throw std::runtime_error(std::string("can't start a process: ") + strerror(error));
  if (error == 0) return pid;
  hooks.recorder_ended();
  std::cerr << "lmprof: can't run the recorder " << words[0] << ": " << std::strerror(error)
            << ". Install lmprof again, with its lib folder beside its bin folder.\n";
  return std::nullopt;
}

// Waits for the next number that the recorder sends. No value if the recorder has ended instead.
template <class Number>
std::optional<Number> receive(const posix::Descriptor& socket, int flags = MSG_WAITALL) {
  Number number = 0;
  const bool is_whole =
      std::cmp_equal(recv(socket.get(), &number, sizeof(number), flags), sizeof(number));
  return is_whole ? std::optional(number) : std::nullopt;
}

// Waits for `pid`, and gives its status, or no value if it is not a child of this process.
// Meanwhile it reaps the orphans that this process has adopted, except `spared`.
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

fs::path own_recorder(const std::string& argv0) {
  fs::path path = own_libraries(argv0) / kRecorder;
  if (access(path.c_str(), F_OK) == 0) return path;
  throw std::runtime_error("there is no recorder for this machine at " + path.string() +
                           ". Name a device with --on, or on Linux install lmprof with its lib "
                           "folder beside its bin folder.");
}

RecordOutcome record_locally(const RecordRequest& request, const std::string& argv0,
                             const RecordHooks& hooks) {
  const fs::path program = own_recorder(argv0);
  posix::Channel channel;
#if defined(__linux__)
  // Should the recorder die, the command becomes this process's child, and its status isn't lost.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
#endif

  std::vector<std::string> words = recorder_flags(request);
  words.insert(words.begin(), program);
  if (const fs::path other = build_for_other_libc(argv0); !other.empty())
    words.insert(words.end(), {"--other-libraries", other});
  const int inherited = channel.theirs.get();
  fcntl(inherited, F_SETFD, 0);
  words.insert(words.end(),
               {"--output", request.output, "--parent", std::to_string(inherited), "--"});
  words.insert(words.end(), request.command.begin(), request.command.end());
  recorder_socket = channel.ours.get();
  const SignalHandlers handlers(request);
  const std::optional<pid_t> recorder = start_recorder(words, handlers, hooks);
  channel.theirs = {};
  if (!recorder) return {.exit_code = kOwnFailure};

  // See abi/protocol.h for what the recorder sends.
  const auto session_socket = receive<std::uint64_t>(channel.ours).value_or(0);
  const auto command = receive<std::int32_t>(channel.ours).value_or(0);
  RecordOutcome outcome{.started = command != 0};
  if (outcome.started) hooks.command_started();
  std::optional<int> status = wait_for(*recorder, command);
  hooks.recorder_ended();
  if (status && WIFSIGNALED(*status)) {
    if (session_socket != 0) unlink(abi::socket_path(session_socket).data());
    const fs::path folder = trace::resolve_symlinks(request.output).parent_path();
    unlink((folder / abi::replacement_name(*recorder).data()).c_str());
    std::cerr << "lmprof: the recorder was killed by signal " << WTERMSIG(*status) << "."
              << (outcome.started ? " The command runs on, unrecorded.\n" : "\n");
    const bool has_child = outcome.started && !request.pid;
    if (has_child) orphaned_command = command;
    status = has_child ? wait_for(command) : std::nullopt;
  }
  // A recorder that was killed after it had reaped the command has sent the exit code.
  outcome.exit_code = status
                          ? posix::exit_code_of(*status)
                          : receive<std::int32_t>(channel.ours, MSG_DONTWAIT).value_or(kOwnFailure);
  orphaned_command = 0;
  return outcome;
}

}  // namespace lmprof::targets
