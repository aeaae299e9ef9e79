// Turns the kernel's records into stacks of named functions. For that it follows each process's
// mappings and each thread's name.
#pragma once

#include <map>
#include <unordered_map>

#include "record/samples/address_space.h"
#include "record/samples/python_stacks.h"
#include "record/samples/sleep_meter.h"

namespace lmprof::record {

struct SampledStack {
  int pid;
  int tid;
  std::string process_name;
  std::string thread_name;
  std::uint64_t monotonic_ns;
  std::vector<const Function*> functions;  // innermost first; valid as long as the collector
  std::uint64_t waited_ns = 0;             // as in trace::StackSample
};

class StackCollector {
 public:
  void add(const perf::Record& record);
  // Reads a running process's mappings now, so that its first sample need not wait for that.
  void expect(int pid) { process_of(pid); }

  // Adds the Python stack of that thread, if it is asleep.
  void sample_if_asleep(int pid, int tid);

  std::vector<SampledStack> take_stacks() { return std::exchange(stacks_, {}); }
  std::uint64_t lost_records() const { return lost_records_; }
  // Whether samples should be added as soon as they are taken. See PythonStacks.
  bool follows_python() const;

 private:
  struct Process {
    AddressSpace space;
    std::optional<PythonStacks> python;
    std::string interpreter;  // the name of the binary that `python` was found in
  };

  void on(const perf::Sample& sample);
  void on(const perf::CodeMapped& mapped) { map_code(process_of(mapped.pid), mapped); }
  void on(const perf::Named& named);
  void on(const perf::Forked& forked);
  void on(const perf::Exited& exited);
  void on(const perf::Lost& lost);

  Process& process_of(int pid);
  const std::string& name_of(int tid);
  void map_code(Process& process, const perf::CodeMapped& mapped);
  void limit_binaries();
  std::vector<const Function*> python_stack_of(const perf::Sample& sample, Process& process);

  Functions functions_;
  std::map<std::pair<std::string, std::uint64_t>, std::shared_ptr<Binary>>
      binaries_;  // by path and inode
  std::unordered_map<int, Process> processes_;
  std::unordered_map<int, std::string> thread_names_;
  std::vector<SampledStack> stacks_;
  std::uint64_t sample_count_ = 0;
  SleepMeter sleep_;
  std::uint64_t lost_records_ = 0;
};

}  // namespace lmprof::record
