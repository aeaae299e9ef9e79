// Runs lmprof-gpu-limits with a deadline, and reads what it printed.
#include "record/limits/gpu_trials.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <sstream>

#include "posix/descriptor.h"
#include "posix/spawn.h"

namespace lmprof::record {
namespace {

// Never waits for good, since a process that hangs in a driver may outlast even SIGKILL.
bool succeeds_in_time(pid_t pid) {
  constexpr int kRoundsToEnd = 3000;
  constexpr int kRoundsToDie = 100;
  for (int round = 0; round < kRoundsToEnd + kRoundsToDie; ++round) {
    int status = 0;
    if (const pid_t ended = waitpid(pid, &status, WNOHANG); ended != 0)
      return ended == pid && status == 0;
    if (round == kRoundsToEnd) kill(pid, SIGKILL);
    usleep(10'000);
  }
  return false;
}

void exec_gpu_program(char* const* words) {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);  // so that Ctrl-C ends it
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  execv(words[0], words);
}

}  // namespace

LimitFigures measure_gpu(const std::filesystem::path& libraries, const UsedGpu& gpu) {
  // Most GPUs of small devices take their memory from the host's.
  const auto most_bytes = static_cast<std::int64_t>(std::min<double>(512 << 20, free_bytes() / 3));
  const posix::Pipe output = posix::Pipe::open();
  const posix::Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  pid_t pid = -1;
  if (!output.is_open() ||
      posix::spawn({libraries / "lmprof-gpu-limits", gpu.api, gpu.name, std::to_string(most_bytes)},
                   {nothing.get(), output.write_end.get(), nothing.get(), exec_gpu_program},
                   pid) != 0 ||
      !succeeds_in_time(pid))
    return {};
  std::array<char, 1 << 16> text{};
  fcntl(output.read_end.get(), F_SETFL, O_NONBLOCK);
  if (read(output.read_end.get(), text.data(), text.size() - 1) <= 0) return {};
  LimitFigures figures;
  std::istringstream lines(text.data());
  // A driver may print too.
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::int64_t bytes = 0;
    std::int64_t rate = 0;
    if (words >> bytes >> rate && words.eof())
      figures["streaming_mb_per_second." + std::to_string(bytes)] = rate;
  }
  return figures;
}

}  // namespace lmprof::record
