// Calls a function in another process, on a thread that is borrowed with ptrace. No other thread is
// stopped.
#pragma once

#include <stdexcept>
#include <variant>

#include "record/attach/process_memory.h"

namespace lmprof::record {

// No call can be made in that process. The message says why, and reads on from "since".
struct CallRefused : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline constexpr char kPtraceIsForbidden[] =
    "ptrace is not allowed. Run lmprof with sudo, or `sudo sysctl kernel.yama.ptrace_scope=0`; in "
    "Docker, add --cap-add SYS_PTRACE";

// A text is copied into the process, and the function gets its address.
using RemoteArgument = std::variant<std::uint64_t, std::string>;

struct RemoteResult {
  std::uint64_t value;
  std::string loader_error;  // what dlerror said, if the value is zero
};

// The address of a function of the process's C library, or 0.
std::uint64_t find_in_c_library(const ProcessMemory& memory, std::string_view symbol);

// No value if no thread was at a safe point just now. Throws CallRefused.
std::optional<RemoteResult> call_in(const ProcessMemory& memory, std::uint64_t function,
                                    const std::array<RemoteArgument, 2>& arguments);

}  // namespace lmprof::record
