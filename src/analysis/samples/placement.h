// Builds the Profile of the stack samples that pass a filter.
#pragma once

#include "analysis/samples/joined_samples.h"

namespace lmprof::analysis {

// The function that each op spent most of its own samples in.
class Routines {
 public:
  void count(const SamplePlace& place, const std::string& op, const std::string& backend,
             const Function& function);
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

// Host work is given as a share of `time`.
PlacedSamples place_samples(const Stacks& stacks, std::span<const JoinedSample> samples,
                            const PhaseLog& log, const Filter& filter,
                            const trace::Definitions& defined, Interval time);

}  // namespace lmprof::analysis
