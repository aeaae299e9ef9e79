// What the stack samples of a trace show: a tree of calls, each sample's place in it, and the
// totals of functions. A sample stands for some CPU time of one thread in user mode.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace lmprof::analysis {

// Every `import` in Python goes through this function.
inline constexpr char kPythonImport[] = "_find_and_load";

struct Function {
  std::string name;  // such as "libc.so.6+0x152a80" if it has none
  std::string module;
  bool is_named = true;
};

// One function, as called by way of one chain of callers.
struct CallNode {
  std::uint32_t caller = 0;  // comes earlier in the tree
  std::uint32_t function = 0;
};

// The kind of phase, in one segment, that a sample fell into.
struct SamplePlace {
  int segment = 0;
  std::optional<std::string> phase;
  auto operator<=>(const SamplePlace&) const = default;
};

struct SampledThread {
  std::int32_t pid = 0;
  std::int64_t tid = 0;
  std::string process_name;
  std::string name;
};

struct PlacedSample {
  double ns = 0;
  float ms = 0;  // the CPU time that it stands for
  std::uint32_t node = 0;
  std::uint32_t thread = 0;
  std::uint32_t place = 0;
  std::int32_t token = -1;  // as in Phase
  bool is_workers =
      false;  // its thread works for another one's phases, so that none waits for it alone
};

struct FunctionTotal {
  std::string function;
  std::string module;
  double self_ms = 0;
  double total_ms = 0;  // with all that it called
  double percent = 0;   // self_ms, of all samples
  std::uint64_t samples = 0;
  std::optional<std::string> main_phase;
};

// The functions behind the time that is in no op: in one kind of phase, or outside all phases.
struct HostWork {
  struct Share {
    std::string function;
    double ms = 0;
    double percent = 0;                    // of the wall time, or of a filter's time
    std::optional<std::string> mostly_in;  // a function that it calls
    bool waits = false;                    // the time is sleep, and not CPU time
  };
  std::optional<std::string> phase;
  std::vector<Share> functions;  // longest first
};

struct Profile {
  // The first node is the root, above all stacks. It has the first function, which has no name.
  std::vector<Function> functions = {{"", "", false}};
  std::vector<CallNode> nodes = {{}};
  std::vector<SamplePlace> places;
  std::vector<SampledThread> threads;
  std::vector<PlacedSample> samples;  // by thread, and then by time

  std::vector<FunctionTotal> totals;  // most self time first
  std::vector<HostWork> host_work;    // only where it matters, longest first
  bool is_of_time_range = false;      // the percentages are of a filter's time
  // Outside phases: the program's own work, without starting and ending, and its largest steps.
  double own_work_ms = 0;
  double own_time_ms = 0;  // that passed meanwhile, with its system calls
  std::vector<HostWork::Share> own_work;
  double asleep_ms = 0;

  const Function& function_of(std::uint32_t node) const { return functions[nodes[node].function]; }
  // The node and its callers, innermost first, without the root.
  std::vector<std::uint32_t> stack_of(std::uint32_t node) const {
    std::vector<std::uint32_t> stack;
    for (; node != 0; node = nodes[node].caller) stack.push_back(node);
    return stack;
  }
};

}  // namespace lmprof::analysis
