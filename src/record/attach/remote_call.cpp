// Stops one thread after another until one is at a safe point, starts the call, and waits for it.
#include "record/attach/remote_call.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <future>
#include <thread>

#include "record/attach/borrowed_thread.h"
#include "record/common/process_tree.h"

namespace lmprof::record {
namespace {

constexpr int kSyscallStop = SIGTRAP | 0x80;
constexpr int kInterruptStop = SIGTRAP | PTRACE_EVENT_STOP << 8;
// All but the three that C libraries need every thread to take, as for setuid.
constexpr std::uint64_t kBlockedInCall = ~(std::uint64_t{7} << 31);

// One thread under ptrace. Whenever the tracer dies, the kernel lets the thread go on.
class Tracee {
 public:
  explicit Tracee(pid_t tid) : tid_(tid) {
    if (ptrace(PTRACE_SEIZE, tid, nullptr, std::intptr_t{PTRACE_O_TRACESYSGOOD}) != 0) {
      error_ = errno;
    } else {
      ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
    }
  }
  Tracee(const Tracee&) = delete;
  Tracee& operator=(const Tracee&) = delete;
  ~Tracee() { resume(PTRACE_DETACH); }

  bool is_forbidden() const { return error_ == EPERM; }

  // The stop's code. Zero if the thread has ended, or has not stopped in time.
  int await_stop(std::chrono::steady_clock::time_point deadline) {
    for (stop_ = 0; error_ == 0 && std::chrono::steady_clock::now() < deadline;) {
      // Without WNOWAIT, a signal that caused the stop would be lost if the recorder died now.
      siginfo_t event{};
      if (waitid(P_PID, tid_, &event, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) break;
      if (event.si_pid != 0) return stop_ = event.si_code == CLD_TRAPPED ? event.si_status : 0;
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    return 0;
  }

  // Passes on the signal that the thread has stopped for, if any.
  template <class Request>
  void resume(Request request) const {
    const std::intptr_t signal = stop_ < kSyscallStop ? stop_ : 0;
    if (error_ == 0) ptrace(request, tid_, nullptr, signal);
  }

 private:
  pid_t tid_;
  int error_ = 0;
  int stop_ = 0;
};

// Only ptrace's own writes are sure to be allowed in code, and to reach Arm's instruction cache.
bool write_call_code(pid_t tid, std::uint64_t address) {
  for (std::size_t offset = 0; offset < call_code().size(); offset += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    std::memcpy(&word, &call_code()[offset], std::min(sizeof(word), call_code().size() - offset));
    if (ptrace(PTRACE_POKETEXT, tid, address + offset, word) != 0) return false;
  }
  return true;
}

// The padding after a module's code is executable, and nothing uses it.
std::uint64_t room_for_call_code(const ProcessMemory& memory) {
  for (const ProcessMapping& mapping : memory.mappings()) {
    const auto module = mapping.is_code ? RemoteModule::around(memory, &mapping) : std::nullopt;
    if (const std::uint64_t room = module ? module->room_after_code(call_code().size() + 8) : 0)
      return room;
  }
  throw CallRefused("none of its libraries has room for a few instructions");
}

// Puts the texts on the stack, past the bytes that a function may use below its pointer. Gives the
// lowest address that they take, or 0.
std::uint64_t push_arguments(const std::array<RemoteArgument, 2>& arguments, std::uint64_t stack,
                             const ProcessMemory& memory, CallPlan& call) {
  constexpr std::uint64_t kRedZone = 128;
  stack -= kRedZone;
  for (std::size_t place = 0; place < arguments.size(); ++place) {
    if (const auto* text = std::get_if<std::string>(&arguments[place])) {
      const auto bytes = std::as_bytes(std::span(text->c_str(), text->size() + 1));
      call.arguments[place] = stack -= bytes.size();
      if (!memory.write(stack, bytes)) return 0;
    } else {
      call.arguments[place] = std::get<std::uint64_t>(arguments[place]);
    }
  }
  return stack;
}

RemoteResult await_results(Tracee& tracee, pid_t tid, const CallPlan& call,
                           const ProcessMemory& memory) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  for (;;) {
    tracee.resume(PTRACE_SYSCALL);
    const int stop = tracee.await_stop(deadline);
    if (stop == 0 || stop > kSyscallStop)
      throw CallRefused("it ended, was stopped or stood still while the probe was being loaded");
    const auto thread = stop == kSyscallStop ? BorrowedThread::read(tid) : std::nullopt;
    if (const auto results = thread ? thread->results(call) : std::nullopt) {
      return {results->of_function,
              results->of_function == 0 ? memory.text(results->of_explain) : ""};
    }
  }
}

std::optional<RemoteResult> call_on(const Candidate& candidate, CallPlan call,
                                    const std::array<RemoteArgument, 2>& arguments,
                                    const ProcessMemory& memory) {
  const pid_t tid = candidate.tid;
  Tracee tracee(tid);
  // The same error comes for a thread that is ending, or that another tracer has.
  if (tracee.is_forbidden() && status_of(tid, "TracerPid:") == 0 && status_of(tid, "VmSize:"))
    throw CallRefused(kPtraceIsForbidden);
  if (tracee.await_stop(std::chrono::steady_clock::now() + std::chrono::seconds(1)) !=
      kInterruptStop) {
    return std::nullopt;
  }
  std::optional thread = BorrowedThread::read(tid);
  if (!thread) return std::nullopt;
  thread->undo_interruption(candidate.sleep);
  const bool is_safe =
      (candidate.sleep && thread->is_in(*candidate.sleep)) ||
      (thread->is_between_instructions() && is_plain_code(memory, thread->instruction()));
  // The addresses are those of another program, if the process has called exec.
  const bool is_same_program = memory.read<std::uint64_t>(call.function) != 0;
  std::uint64_t signal_mask = 0;
  if (!is_safe || !is_same_program ||
      !has_roomy_stack(memory, thread->stack(), thread->thread_pointer()) ||
      ptrace(PTRACE_GETSIGMASK, tid, sizeof(signal_mask), &signal_mask) != 0) {
    return std::nullopt;
  }
  const std::uint64_t top = push_arguments(arguments, thread->stack(), memory, call);
  if (top == 0 || !write_call_code(tid, call.code) ||
      !thread->start(call, signal_mask, memory, top)) {
    throw CallRefused("its memory can't be written, or it has a shadow stack");
  }
  // Only now, since the frame is what puts the old mask back.
  ptrace(PTRACE_SETSIGMASK, tid, sizeof(kBlockedInCall), &kBlockedInCall);
  RemoteResult result = await_results(tracee, tid, call, memory);
  tracee.resume(PTRACE_SYSCALL);
  if (tracee.await_stop(std::chrono::steady_clock::now() + std::chrono::seconds(1)) == kSyscallStop)
    thread->return_to_system_call();
  return result;
}

}  // namespace

std::uint64_t find_in_c_library(const ProcessMemory& memory, std::string_view symbol) {
  for (const char* file : {"libc.so", "libc-2", "ld-musl-", "libdl.so", "libdl-2"}) {
    const std::optional library = RemoteModule::around(memory, memory.code_of(file));
    if (const std::uint64_t address = library ? library->find(symbol) : 0) return address;
  }
  return 0;
}

std::optional<RemoteResult> call_in(const ProcessMemory& memory, std::uint64_t function,
                                    const std::array<RemoteArgument, 2>& arguments) {
  CallPlan call{.errno_location = find_in_c_library(memory, "__errno_location"),
                .function = function,
                .explain = find_in_c_library(memory, "dlerror")};
  if (call.errno_location == 0) call.errno_location = find_in_c_library(memory, "__errno");
  if (function == 0 || call.errno_location == 0 || call.explain == 0)
    throw CallRefused("it has no dlopen, or is built for another processor");
  call.code = room_for_call_code(memory);
  for (const Candidate& candidate : candidates_in(memory)) {
    // ptrace can't let go of a thread that never stopped, but the end of the tracing thread does.
    const auto attempt = [&] {
      const std::optional fresh = look_again(candidate, memory);
      return fresh ? call_on(*fresh, call, arguments, memory) : std::nullopt;
    };
    if (std::optional result = std::async(std::launch::async, attempt).get()) return result;
  }
  return std::nullopt;
}

}  // namespace lmprof::record
