// The kernel's side of sampling, through perf_event_open. After each period of a thread's CPU time,
// the kernel copies its registers and the top of its stack to a ring, of which each CPU has one. It
// also writes there when a process starts, ends or maps code.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "posix/descriptor.h"
#include "record/samples/registers.h"

namespace lmprof::record {

namespace perf {

struct Sample {
  int pid;
  int tid;
  std::uint64_t monotonic_ns;
  Registers registers;
  std::span<const std::byte> stack;  // from the stack pointer up
};
struct CodeMapped {
  int pid;
  std::uint64_t address;
  std::uint64_t bytes;
  std::uint64_t offset;
  std::uint64_t inode;
  std::string_view path;
};
struct Named {
  int pid;
  int tid;
  std::string_view name;
  bool is_exec;
};
struct Forked {
  int pid;
  int parent_pid;
  int tid;
  int parent_tid;
};
struct Exited {
  int pid;
  int tid;
};
// A ring was full.
struct Lost {
  std::uint64_t records;
};
using Record = std::variant<Sample, CodeMapped, Named, Forked, Exited, Lost>;

}  // namespace perf

// The kernel won't sample. The message is the cause.
struct SamplingRefused : std::runtime_error {
  SamplingRefused(const std::string& cause, const char* its_fix)
      : std::runtime_error(cause), fix(its_fix) {}
  const char* fix;
};

class PerfRings {
 public:
  // Samples the programs that this thread starts from now on, and all that they start, while they
  // are in user mode. Throws SamplingRefused.
  explicit PerfRings(std::chrono::nanoseconds period);

  // Also samples a process that is running, and all that it starts. Throws SamplingRefused.
  void add_process(int pid);

  // Each becomes readable with every sample.
  std::vector<int> descriptors() const;
  // How long it takes a busy CPU to fill its ring.
  std::chrono::nanoseconds time_to_fill() const;

  // Passes on the records up to now, in the order of their times. What a record points to is valid
  // only during the call.
  void read(const std::function<void(const perf::Record&)>& take);

 private:
  struct Unmapper {
    std::size_t bytes;
    void operator()(std::byte* memory) const;
  };
  struct Ring {
    posix::Descriptor event;
    int cpu;
    std::unique_ptr<std::byte, Unmapper> memory;  // a page of control, then the records
  };

  bool map_rings();
  void copy_out(const Ring& ring, std::uint64_t position, void* target, std::size_t bytes) const;
  std::optional<std::uint64_t> time_of_next(const Ring& ring) const;
  void take_next(const Ring& ring, const std::function<void(const perf::Record&)>& take);

  std::chrono::nanoseconds period_;
  std::int64_t clock_offset_ns_;  // of this process's time namespace, which the kernel ignores
  std::size_t ring_bytes_ = 0;
  std::size_t stack_bytes_ = 0;
  std::vector<Ring> rings_;
  std::vector<posix::Descriptor> thread_events_;
  std::vector<std::byte> joined_;  // a record that wraps around the end of its ring
};

}  // namespace lmprof::record
