// Decides which thread of a running process may be borrowed for a call to dlopen, and when.
//
// The thread must not be inside the allocator or the loader, whose locks it would wait for again.
// So it must be asleep in a system call that those never make, or running code of a module that is
// neither. And it must be on an ordinary stack with room left, which a coroutine's is not.
#pragma once

#include <array>

#include "record/attach/process_memory.h"

namespace lmprof::record {

// A system call that a thread sleeps in, from /proc/PID/task/TID/syscall.
struct Sleep {
  std::int64_t number = -1;
  std::array<std::uint64_t, 6> arguments{};
  std::uint64_t stack = 0;
  std::uint64_t next_instruction = 0;

  bool operator==(const Sleep&) const = default;
};

struct Candidate {
  pid_t tid;
  std::optional<Sleep> sleep;  // no value while it runs
};

// The threads that are worth stopping, the best first. It stops none, and takes 5 ms.
std::vector<Candidate> candidates_in(const ProcessMemory& memory);

// The candidate as it is by now. No value if it is no longer one.
std::optional<Candidate> look_again(const Candidate& candidate, const ProcessMemory& memory);

// Whether the address is in a module that has no part in allocating, loading or unwinding.
bool is_plain_code(const ProcessMemory& memory, std::uint64_t address);

bool has_roomy_stack(const ProcessMemory& memory, std::uint64_t stack,
                     std::uint64_t thread_pointer);

}  // namespace lmprof::record
