// Builds a signal's frame as the kernel's arch/x86/kernel/signal_64.c and
// arch/arm64/kernel/signal.c read it back.
#include "record/attach/borrowed_thread.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

extern "C" [[gnu::visibility("hidden")]] const std::byte lmprof_call_code[], lmprof_call_code_end[];

namespace lmprof::record {
namespace {

// What both processors' frames have in common.
ucontext_t context_with(std::uint64_t signal_mask) {
  ucontext_t context{};
  // The kernel ignores these flags as invalid, which leaves the thread's signal stack as it is.
  context.uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE;
  std::memcpy(&context.uc_sigmask, &signal_mask, sizeof(signal_mask));
  return context;
}

std::uint64_t room_below(std::uint64_t top, std::size_t bytes) { return (top - bytes) / 64 * 64; }

}  // namespace

std::span<const std::byte> call_code() { return {lmprof_call_code, lmprof_call_code_end}; }

std::optional<BorrowedThread> BorrowedThread::read(pid_t tid) {
  BorrowedThread thread(tid);
  const std::size_t bytes = sizeof(thread.registers_);
  if (thread.get_registers(NT_PRSTATUS, &thread.registers_, bytes) != bytes) return std::nullopt;
  return thread;
}

std::size_t BorrowedThread::get_registers(int set, void* target, std::size_t bytes) const {
  iovec buffer{target, bytes};
  return ptrace(PTRACE_GETREGSET, tid_, std::intptr_t{set}, &buffer) == 0 ? buffer.iov_len : 0;
}

bool BorrowedThread::set_registers(user_regs_struct registers) const {
  iovec buffer{&registers, sizeof(registers)};
  return ptrace(PTRACE_SETREGSET, tid_, std::intptr_t{NT_PRSTATUS}, &buffer) == 0;
}

#if defined(__x86_64__)

asm(R"(
  .pushsection .rodata
  .globl lmprof_call_code, lmprof_call_code_end
  .hidden lmprof_call_code, lmprof_call_code_end
lmprof_call_code:
  call *%rbx
  mov %rax, %rbx
  mov (%rbx), %ebp
  mov %r13, %rdi
  mov %r14, %rsi
  call *%r12
  mov %rax, %r12
  test %rax, %rax
  jnz 1f
  call *%r15
  mov %rax, %r13
1:
  mov %ebp, (%rbx)
  mov $15, %eax
  syscall
lmprof_call_code_end:
  .popsection
)");

namespace {

// The kernel's results for a call that it will make again, unless a signal's handler runs.
constexpr std::int64_t kRestartFirst = -516;
constexpr std::int64_t kRestartUnlessHandled = -514;
constexpr std::int64_t kRestartLast = -512;

// Turns what ptrace gives into the vector state of a frame, which is no longer than it must be: the
// kernel refuses one with room for AMX in a process that has not asked for that.
void trim_vector_state(std::vector<std::byte>& state) {
  constexpr std::size_t kDescriptionAt = 464;
  constexpr std::size_t kFeaturesAt = 512;
  struct {
    std::uint32_t magic = 0x46505853;
    std::uint32_t bytes_with_end = 0;
    std::uint64_t features = 0;
    std::uint32_t bytes = 576;
    std::array<std::uint32_t, 7> unused{};
  } description;
  std::memcpy(&description.features, &state[kFeaturesAt], sizeof(description.features));
  for (unsigned feature = 2; feature < 63; ++feature) {
    unsigned bytes = 0;
    unsigned offset = 0;
    unsigned unused = 0;
    if ((description.features >> feature & 1) != 0)
      __get_cpuid_count(0xd, feature, &bytes, &offset, &unused, &unused);
    description.bytes = std::max(description.bytes, offset + bytes);
  }
  description.features |= 3;  // x87 and SSE, whose control words count even when they are unused
  const std::uint32_t end_magic = 0x46505845;
  description.bytes_with_end = description.bytes + sizeof(end_magic);
  state.resize(description.bytes_with_end);
  std::memcpy(&state[kDescriptionAt], &description, sizeof(description));
  std::memcpy(&state[description.bytes], &end_magic, sizeof(end_magic));
}

}  // namespace

std::uint64_t BorrowedThread::instruction() const { return registers_.rip; }
std::uint64_t BorrowedThread::stack() const { return registers_.rsp; }
std::uint64_t BorrowedThread::thread_pointer() const { return registers_.fs_base; }

bool BorrowedThread::is_in(const Sleep& sleep) const {
  const user_regs_struct& now = registers_;
  return sleep == Sleep{static_cast<std::int64_t>(now.orig_rax),
                        {now.rdi, now.rsi, now.rdx, now.r10, now.r8, now.r9},
                        now.rsp,
                        now.rip};
}

bool BorrowedThread::is_between_instructions() const {
  return static_cast<std::int64_t>(registers_.orig_rax) < 0;
}

void BorrowedThread::undo_interruption(const std::optional<Sleep>& /*sleep*/) {
  // These two have taken effect even so.
  if (is_between_instructions() || static_cast<std::int64_t>(registers_.rax) != -EINTR ||
      registers_.orig_rax == SYS_close || registers_.orig_rax == SYS_connect) {
    return;
  }
  registers_.rax = kRestartUnlessHandled;
  set_registers(registers_);
}

bool BorrowedThread::start(const CallPlan& call, std::uint64_t signal_mask,
                           const ProcessMemory& memory, std::uint64_t top) const {
  // With a shadow stack, only the kernel can make a frame.
  constexpr int kShadowStack = 0x204;
  if (std::uint64_t pointer = 0; get_registers(kShadowStack, &pointer, sizeof(pointer)) != 0)
    return false;
  std::vector<std::byte> vectors(16 << 10);
  if (get_registers(NT_X86_XSTATE, vectors.data(), vectors.size()) == 0) return false;
  trim_vector_state(vectors);
  const std::uint64_t vectors_at = room_below(top, vectors.size());

  user_regs_struct next = registers_;
  if (const auto result = static_cast<std::int64_t>(next.rax);
      !is_between_instructions() && result >= kRestartFirst && result <= kRestartLast) {
    next.rax = next.orig_rax;
    next.rip -= 2;
  }
  ucontext_t context = context_with(signal_mask);
  context.uc_flags = 7;  // it has the vector state, and a stack segment to restore
  // In the order of struct sigcontext.
  const std::array words = {next.r8,
                            next.r9,
                            next.r10,
                            next.r11,
                            next.r12,
                            next.r13,
                            next.r14,
                            next.r15,
                            next.rdi,
                            next.rsi,
                            next.rbp,
                            next.rbx,
                            next.rdx,
                            next.rax,
                            next.rcx,
                            next.rsp,
                            next.rip,
                            next.eflags,
                            next.cs | next.ss << 48};
  std::memcpy(context.uc_mcontext.gregs, words.data(), sizeof(words));
  context.uc_mcontext.fpregs = reinterpret_cast<fpregset_t>(vectors_at);

  constexpr std::uint64_t kDirectionFlag = 1 << 10;
  next.eflags &= ~kDirectionFlag;
  next.rsp = room_below(vectors_at, sizeof(context));
  next.rip = call.code;
  next.orig_rax = ~0ULL;
  next.rbx = call.errno_location;
  next.r12 = call.function;
  next.r13 = call.arguments[0];
  next.r14 = call.arguments[1];
  next.r15 = call.explain;
  return memory.write(vectors_at, vectors) &&
         memory.write(next.rsp, std::as_bytes(std::span(&context, 1))) && set_registers(next);
}

void BorrowedThread::return_to_system_call() const {
  if (is_between_instructions()) return;
  user_regs_struct before = registers_;
  // That result has the kernel go on from a note, which rt_sigreturn has dropped.
  if (static_cast<std::int64_t>(before.rax) == kRestartFirst) before.rax = kRestartUnlessHandled;
  set_registers(before);
}

std::optional<BorrowedThread::Results> BorrowedThread::results(const CallPlan& call) const {
  if (registers_.rip != call.code + call_code().size()) return std::nullopt;
  return Results{registers_.r12, registers_.r13};
}

#else

asm(R"(
  .pushsection .rodata
  .globl lmprof_call_code, lmprof_call_code_end
  .hidden lmprof_call_code, lmprof_call_code_end
  .balign 4
lmprof_call_code:
  blr x19
  mov x19, x0
  ldr w24, [x19]
  mov x0, x21
  mov x1, x22
  blr x20
  mov x20, x0
  cbnz x0, 1f
  blr x23
  mov x21, x0
1:
  str w24, [x19]
  mov x8, 139
  svc 0
lmprof_call_code_end:
  .popsection
)");

std::uint64_t BorrowedThread::instruction() const { return registers_.pc; }
std::uint64_t BorrowedThread::stack() const { return registers_.sp; }

std::uint64_t BorrowedThread::thread_pointer() const {
  std::uint64_t pointer = 0;
  get_registers(NT_ARM_TLS, &pointer, sizeof(pointer));
  return pointer;
}

// For a call that it will make again, the kernel has stepped back to the instruction already.
bool BorrowedThread::is_in(const Sleep& sleep) const {
  const bool is_before =
      registers_.pc + 4 == sleep.next_instruction && registers_.regs[0] == sleep.arguments[0];
  return (is_before || registers_.pc == sleep.next_instruction) && registers_.sp == sleep.stack &&
         static_cast<std::int64_t>(registers_.regs[8]) == sleep.number &&
         std::equal(sleep.arguments.begin() + 1, sleep.arguments.end(), registers_.regs + 1);
}

// A system call drops the state of SVE and of SME's streaming mode, and so would this frame.
bool BorrowedThread::is_between_instructions() const {
  constexpr std::array kScalableSets = {0x405, 0x40b};
  return std::ranges::none_of(kScalableSets, [&](int set) {
    std::array<std::uint16_t, 8> header{};  // struct user_sve_header, whose flags say what is live
    return get_registers(set, header.data(), sizeof(header)) != 0 && (header[6] & 1) != 0;
  });
}

// The result has overwritten the first argument, so this takes a known call.
void BorrowedThread::undo_interruption(const std::optional<Sleep>& sleep) {
  if (!sleep || !is_in(*sleep) || registers_.pc != sleep->next_instruction ||
      static_cast<std::int64_t>(registers_.regs[0]) != -EINTR) {
    return;
  }
  registers_.regs[0] = sleep->arguments[0];
  registers_.pc -= 4;
  set_registers(registers_);
}

bool BorrowedThread::start(const CallPlan& call, std::uint64_t signal_mask,
                           const ProcessMemory& memory, std::uint64_t top) const {
  // With a guarded control stack, only the kernel can make a frame.
  constexpr int kControlStack = 0x410;
  if (std::array<std::uint64_t, 3> state{};
      get_registers(kControlStack, state.data(), sizeof(state)) != 0 && (state[0] & 1) != 0) {
    return false;
  }
  user_fpsimd_struct vectors{};
  if (get_registers(NT_FPREGSET, &vectors, sizeof(vectors)) == 0) return false;
  struct {
    siginfo_t unused;
    ucontext_t context;
  } frame{{}, context_with(signal_mask)};
  mcontext_t& machine = frame.context.uc_mcontext;
  std::memcpy(machine.regs, registers_.regs, sizeof(machine.regs));
  machine.sp = registers_.sp;
  machine.pc = registers_.pc;
  machine.pstate = registers_.pstate;
  // struct fpsimd_context. The zeros after it end the list of records.
  const std::array<std::uint32_t, 4> head = {0x46508001, 528, vectors.fpsr, vectors.fpcr};
  auto* records = reinterpret_cast<std::byte*>(machine.__reserved);
  std::memcpy(records, head.data(), sizeof(head));
  std::memcpy(records + sizeof(head), vectors.vregs, sizeof(vectors.vregs));

  user_regs_struct next = registers_;
  constexpr std::uint64_t kBranchType = 3 << 10;
  next.pstate &= ~kBranchType;
  next.sp = room_below(top, sizeof(frame));
  next.pc = call.code;
  const std::array words = {call.errno_location, call.function, call.arguments[0],
                            call.arguments[1], call.explain};
  std::ranges::copy(words, next.regs + 19);
  return memory.write(next.sp, std::as_bytes(std::span(&frame, 1))) && set_registers(next);
}

void BorrowedThread::return_to_system_call() const {}

std::optional<BorrowedThread::Results> BorrowedThread::results(const CallPlan& call) const {
  if (registers_.pc != call.code + call_code().size()) return std::nullopt;
  return Results{registers_.regs[20], registers_.regs[21]};
}

#endif

}  // namespace lmprof::record
