// Nodes from a profile of one run, which is switched on in the run's options for that long.
#pragma once

#include "probe/engines/onnxruntime/api.h"
#include "probe/runtime/scratch_files.h"

namespace lmprof::probe::onnxruntime {

class RunProfile {
 public:
  void start(const Api& api, void* options);
  // Writes the nodes, and gives the time at which the runtime's own run ended. None if there were
  // no nodes to be had, and `why_none` then says so.
  Ticks finish(const Api& api, Id phase, Ticks begin, double ticks_per_us);
  const char* why_none() const { return why_none_; }

 private:
  void* options_;
  Id files_;  // none unless this run has its profile switched on
  const char* why_none_;
};

// The program's own calls on its run options.
void set_profiled_by_program(const void* options, bool is_profiled);
void set_used_unseen(const void* options);
void forget_run_options(const void* options);

}  // namespace lmprof::probe::onnxruntime
