// Joins each stack sample to its phase, token and op, and builds the Profile.
#pragma once

#include "analysis/phases/phase_log.h"
#include "analysis/samples/sample_log.h"

namespace lmprof::analysis {

// The function that each op spent most of its own samples in.
class Routines {
 public:
  void count(const SamplePlace& place, const trace::Kernel& kernel,
             const trace::Definitions& defined, const Function& function);
  // Sets OpTotal::routine. Without a segment, the ops are those of all segments.
  void name(std::vector<OpTotal>& ops, std::optional<int> segment) const;

 private:
  using Op = std::tuple<std::optional<int>, std::optional<std::string>, std::string, std::string>;
  std::map<Op, std::map<std::string, std::uint64_t>> counts_;  // by segment, phase, op and back end
};

struct PlacedSamples {
  Profile profile;
  Routines routines;
};

// Call it once the phases are settled. `has_gpu` leaves out the host work of evaluations, since a
// thread that spins until the GPU is done would pass for it.
PlacedSamples place_samples(const SampleLog& log, const Phases& phases, const Filter& filter,
                            const trace::Definitions& defined, Interval run, bool has_gpu);

}  // namespace lmprof::analysis
