// Sorts a process's threads by what /proc says they are doing.
#include "record/attach/safe_point.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>
#include <ctime>
#include <map>
#include <sstream>
#include <thread>

#include "record/common/process_tree.h"
#include "sensors/files.h"

namespace lmprof::record {
namespace {

// The best first. A borrowed thread makes its system call again, so a timeout may start over.
enum class Fitness { kLosesNothing, kRunning, kWaitsLonger, kUnfit };

Fitness with_timeout_ms(std::int64_t ms) {
  constexpr std::int64_t kLongestDelayMs = 1000;
  return ms < 0                  ? Fitness::kLosesNothing
         : ms <= kLongestDelayMs ? Fitness::kWaitsLonger
                                 : Fitness::kUnfit;
}

sensors::Path folder_of_thread(pid_t pid, pid_t tid) {
  return folder_of_process(pid) / "task" / std::to_string(tid);
}

// The loader reads files too, but that is no sleep which a signal could end.
bool waits_for_input(pid_t tid, const Sleep& sleep, const ProcessMemory& memory) {
  const ProcessMapping* code = memory.mapping_at(sleep.next_instruction);
  return code != nullptr && !code->file_name().starts_with("ld-linux") &&
         !code->file_name().starts_with("ld-2") && !code->file_name().starts_with("linker") &&
         sensors::text_or_empty(folder_of_thread(memory.pid(), tid) / "stat").find(") S ") !=
             std::string::npos;
}

Fitness fitness_of(pid_t tid, const Sleep& sleep, const ProcessMemory& memory) {
  using enum Fitness;
  const auto& arguments = sleep.arguments;
  const auto with_timeout_at = [&](std::uint64_t address) {
    const auto time = memory.read<timespec>(address);
    return with_timeout_ms(address == 0 ? -1
                                        : std::min<std::int64_t>(time.tv_sec, 60) * 1000 +
                                              time.tv_nsec / 1'000'000);
  };
  switch (sleep.number) {
    case SYS_futex:
      // Condition variables use the first, with a deadline. The C library's locks use the second.
      if ((arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET) return kLosesNothing;
      return (arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT &&
                     is_plain_code(memory, sleep.next_instruction)
                 ? with_timeout_at(arguments[3])
                 : kUnfit;
    // The kernel writes the time that is left to the last argument, which may be the timeout too.
    case SYS_clock_nanosleep:
      return (arguments[1] & TIMER_ABSTIME) != 0 || arguments[2] == arguments[3]
                 ? kLosesNothing
                 : with_timeout_at(arguments[2]);
    case SYS_nanosleep:
      return arguments[0] == arguments[1] ? kLosesNothing : with_timeout_at(arguments[0]);
#if defined(SYS_poll)
    case SYS_poll:
      return with_timeout_ms(static_cast<int>(arguments[2]));
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
      return with_timeout_ms(static_cast<int>(arguments[3]));
#if defined(SYS_select)
    case SYS_select:
    case SYS_pause:
#endif
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_wait4:
    case SYS_waitid:
      return kLosesNothing;
    // A socket may have a timeout.
    case SYS_read:
    case SYS_readv:
      return waits_for_input(tid, sleep, memory) ? kWaitsLonger : kUnfit;
    case SYS_accept:
    case SYS_accept4:
    case SYS_recvfrom:
    case SYS_recvmsg:
      return kWaitsLonger;
    default:
      return kUnfit;
  }
}

// For each thread, the line of its "syscall" file, and that of "schedstat", which changes if it
// runs.
std::map<pid_t, std::pair<std::string, std::string>> doings_in(pid_t pid) {
  std::map<pid_t, std::pair<std::string, std::string>> doings;
  for (const pid_t tid : threads_of(pid)) {
    const sensors::Path folder = folder_of_thread(pid, tid);
    doings[tid] = {sensors::text_or_empty(folder / "syscall"),
                   sensors::text_or_empty(folder / "schedstat")};
  }
  return doings;
}

std::optional<Sleep> parse_sleep(const std::string& line) {
  std::istringstream fields(line);
  Sleep sleep;
  fields >> sleep.number >> std::hex;
  for (std::uint64_t& argument : sleep.arguments) fields >> argument;
  return fields >> sleep.stack >> sleep.next_instruction ? std::optional(sleep) : std::nullopt;
}

}  // namespace

std::vector<Candidate> candidates_in(const ProcessMemory& memory) {
  // Some allocators wait for a lock as others wait for work, but never for long.
  auto before = doings_in(memory.pid());
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  std::multimap<Fitness, Candidate> ranked;
  for (const auto& [tid, doing] : doings_in(memory.pid())) {
    const std::optional<Sleep> sleep = parse_sleep(doing.first);
    const bool is_brief_lock = sleep && sleep->number == SYS_futex && before[tid] != doing;
    const Fitness fitness = doing.first == "running"  ? Fitness::kRunning
                            : sleep && !is_brief_lock ? fitness_of(tid, *sleep, memory)
                                                      : Fitness::kUnfit;
    if (fitness != Fitness::kUnfit) ranked.emplace(fitness, Candidate{tid, sleep});
  }
  std::vector<Candidate> candidates;
  candidates.reserve(ranked.size());
  for (const auto& [fitness, candidate] : ranked) candidates.push_back(candidate);
  return candidates;
}

std::optional<Candidate> look_again(const Candidate& candidate, const ProcessMemory& memory) {
  const pid_t tid = candidate.tid;
  const std::string line = sensors::text_or_empty(folder_of_thread(memory.pid(), tid) / "syscall");
  const std::optional<Sleep> sleep = parse_sleep(line);
  const bool is_fit =
      line == "running" ||
      (sleep && (sleep->number == SYS_futex ? sleep == candidate.sleep
                                            : fitness_of(tid, *sleep, memory) != Fitness::kUnfit));
  return is_fit ? std::optional(Candidate{tid, sleep}) : std::nullopt;
}

bool is_plain_code(const ProcessMemory& memory, std::uint64_t address) {
  constexpr std::array kTelltales = {"malloc",         "dlopen",          "pthread_create",
                                     "__tls_get_addr", "__loader_dlopen", "_Unwind_RaiseException",
                                     "lmprof_attach"};
  const std::optional module = RemoteModule::around(memory, memory.mapping_at(address));
  return module && std::ranges::none_of(kTelltales,
                                        [&](const char* name) { return module->find(name) != 0; });
}

bool has_roomy_stack(const ProcessMemory& memory, std::uint64_t stack,
                     std::uint64_t thread_pointer) {
  constexpr std::uint64_t kRoom = 48 << 10;
  const ProcessMapping* mapping = memory.mapping_at(stack);
  // A thread's own data lies at the top of its stack. Android gives that a mapping of its own.
  return mapping != nullptr && stack - mapping->begin >= kRoom &&
         (mapping->path == "[stack]" || mapping->path.starts_with("[anon:stack_and_tls") ||
          (mapping->holds(thread_pointer) && stack < thread_pointer));
}

}  // namespace lmprof::record
