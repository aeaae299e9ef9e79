// Records each evaluation of a model as a phase, and says which one a thread is in.
#pragma once

#include <cstdint>
#include <span>

#include "probe/engines/litert/models.h"

namespace lmprof::probe::litert {

// Null unless this thread evaluates a model.
Model* running_model();

// One run of a signature, such as prefill_128.
struct Run {
  std::uint32_t length;  // with the padding
  // These are empty unless they can be read.
  std::span<const std::int32_t> positions;
  std::span<const std::int32_t> tokens;
  bool gives_logits;
};

// Where the executor is not hooked, the run is a step by itself, which `end_run` ends.
void begin_run(const Run& run);
void end_run(bool failed);

}  // namespace lmprof::probe::litert
