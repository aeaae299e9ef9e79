// Starts a command without the probe, and reads the clock before and after it.
#include "record/launch/stopwatch.h"

#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <fstream>

#include "abi/clock.h"
#include "posix/spawn.h"
#include "record/common/failure.h"
#include "record/launch/signal_relay.h"

namespace lmprof::record {

int run_with_stopwatch(const std::vector<std::string>& command, const std::filesystem::path& result,
                       bool has_lifeline) {
  SignalRelay relay{posix::Descriptor()};
  if (has_lifeline) relay.hold_lifeline();
  const auto exec = [mask = relay.inherited().mask](char* const* words) mutable {
    std::signal(SIGINT, SIG_DFL);
    sigdelset(&mask, SIGINT);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    execvp(words[0], words);
  };
  const std::uint64_t begin_ns = abi::monotonic_ns();
  pid_t child = -1;
  if (const int error = posix::spawn(command, {.exec = exec}, child); error != 0) {
    throw Failure("can't run " + command.front() + ": " + std::strerror(error) + ".",
                  error == ENOENT ? 127 : 126);
  }
  relay.announce(child);
  int status = 0;
  // The child's end cuts the wait short.
  while (waitpid(child, &status, WNOHANG) == 0) relay.wait(std::chrono::seconds(1), {});
  const std::uint64_t ns = abi::monotonic_ns() - begin_ns;
  std::ofstream(result) << ns << '\n';
  return posix::exit_code_of(status);
}

}  // namespace lmprof::record
