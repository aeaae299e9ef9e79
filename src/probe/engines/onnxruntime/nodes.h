// Writes the nodes of one run, from ONNX Runtime's own profile, to the ring as ops.
#pragma once

#include "probe/engines/onnxruntime/model_file.h"
#include "probe/engines/onnxruntime/profile_file.h"
#include "probe/runtime/session.h"

namespace lmprof::probe::onnxruntime {

// Converts a profile's times to the probe's clock, from one moment that is known on both.
struct ProfileClock {
  Ticks ticks;
  double us;  // the profile's time at that moment
  double ticks_per_us;

  Ticks at(std::int64_t profile_us) const {
    const double later = (static_cast<double>(profile_us) - us) * ticks_per_us;
    return later > 0 ? ticks + static_cast<Ticks>(later) : ticks;
  }
};

void write_nodes(const ProfileFile& file, const ProfileEvent& run, const ProfileClock& clock,
                 Id phase, const ModelFile& model);

}  // namespace lmprof::probe::onnxruntime
