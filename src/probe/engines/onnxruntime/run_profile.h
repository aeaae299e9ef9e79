// Gets one run's nodes from ONNX Runtime's own profiler, by switching that on in the run's options
// for the length of the run. This needs release 1.25 or later.
#pragma once

#include "probe/engines/onnxruntime/api.h"
#include "probe/engines/onnxruntime/model_file.h"
#include "probe/runtime/scratch_files.h"

namespace lmprof::probe::onnxruntime {

class RunProfile {
 public:
  void start(const Api& api, void* options);
  // Writes the nodes, and gives the time at which the runtime's own run ended. Gives 0 if there
  // were no nodes to be had, and `why_none` then has the reason.
  Ticks finish(const Api& api, Id phase, Ticks begin, double ticks_per_us, const ModelFile& model);
  const char* why_none() const { return why_none_; }

 private:
  void* options_;
  Id files_;  // names the profile's temporary file; 0 unless this run is profiled
  const char* why_none_;
};

// These report what the program does with its run options: profiling them itself, using them in a
// run that the probe can't follow, and releasing them.
void set_profiled_by_program(const void* options, bool is_profiled);
void set_used_unseen(const void* options);
void forget_run_options(const void* options);

}  // namespace lmprof::probe::onnxruntime
