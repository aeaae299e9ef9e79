// The registers of a thread that ptrace has stopped, and how to make it call a function and then
// go on as before. This is the part that differs between processors.
//
// The thread's state is put on its stack as a signal's frame, and the call ends in rt_sigreturn.
// So from the moment its registers are set, the thread finds back by itself, whatever becomes of
// the recorder.
#pragma once

#include <sys/user.h>

#include "record/attach/safe_point.h"

namespace lmprof::record {

// Addresses in the process.
struct CallPlan {
  std::uint64_t code;            // of a copy of `call_code`
  std::uint64_t errno_location;  // the C library's function for that
  std::uint64_t function;
  std::array<std::uint64_t, 2> arguments;
  std::uint64_t explain;  // is called if the function gives zero
};

// The machine code that makes the call, keeps errno, and ends in rt_sigreturn.
std::span<const std::byte> call_code();

class BorrowedThread {
 public:
  // No value if the registers can't be read.
  static std::optional<BorrowedThread> read(pid_t tid);

  std::uint64_t instruction() const;
  std::uint64_t stack() const;
  std::uint64_t thread_pointer() const;

  // Whether the thread is in that system call, or has just come out of it.
  bool is_in(const Sleep& sleep) const;
  // Whether it runs its own code, with no state that a frame from here would lack.
  bool is_between_instructions() const;
  // Stopping a thread makes some system calls fail with EINTR. This has it make the call again.
  void undo_interruption(const std::optional<Sleep>& sleep);

  // Writes the frame below `top`, and sets the registers. False if nothing was changed.
  bool start(const CallPlan& call, std::uint64_t signal_mask, const ProcessMemory& memory,
             std::uint64_t top) const;

  // Once rt_sigreturn has run: leaves it to the kernel whether the system call is made again, since
  // a signal that came meanwhile may have to end it. On Arm the kernel has decided already.
  void return_to_system_call() const;

  struct Results {
    std::uint64_t of_function;
    std::uint64_t of_explain;
  };
  // At a stop for a system call: the results, if that is the call's rt_sigreturn.
  std::optional<Results> results(const CallPlan& call) const;

 private:
  explicit BorrowedThread(pid_t tid) : tid_(tid) {}
  // The number of bytes that the kernel gave, or 0.
  std::size_t get_registers(int set, void* target, std::size_t bytes) const;
  bool set_registers(user_regs_struct registers) const;

  pid_t tid_;
  user_regs_struct registers_{};
};

}  // namespace lmprof::record
