// A function on a sampled stack, as the trace will name it.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <tuple>

#include "trace/events.h"

namespace lmprof::record {

struct Function {
  std::string name;    // empty if its binary is stripped
  std::string module;  // the base name of its file. A whole path could hold the user's name
  // Set if it has no name, so that `--symbols` can find one.
  std::string build_id;
  std::uint64_t address = 0;

  bool operator<(const Function& other) const {
    return std::tie(name, module, build_id, address) <
           std::tie(other.name, other.module, other.build_id, other.address);
  }
};

// Keeps one copy of each function, so that stacks can be compared by pointers.
class Functions {
  std::set<Function> all_;  // first, since the members below go into it

 public:
  const Function* intern(Function function) { return &*all_.insert(std::move(function)).first; }

  // Stands for all of lmprof's own code in the process.
  const Function* probe = intern({trace::kProbeFunction});
  // Stands for the part of a stack that could not be followed.
  const Function* unknown_callers = intern({"(unknown callers)"});
  // Stands for Python functions that the recorder came too late for.
  const Function* unread_python = intern({"(Python, not read in time)"});
  const Function* garbage_collector = intern({"(garbage collection)"});
  // Code that is in no file, such as a JIT compiler's.
  const Function* generated = intern({"(generated code)"});
};

}  // namespace lmprof::record
