// How much of the KV cache flash attention reads. Its shapes don't say: the cache is padded, and
// a layer with a sliding window skips what lies before that.
#pragma once

#include <set>
#include <span>

#include "analysis/phases/phase_log.h"
#include "analysis/totals/kernel_totals.h"

namespace lmprof::analysis {

class AttendedPositions {
 public:
  AttendedPositions(const Phases& phases, std::span<const Properties> of_segments,
                    const Filter& filter, const trace::Definitions& defined);

  // The positions that a token attends to, on average, or NaN if unknown. `depth` is the mean over
  // the kernel's runs.
  double of(std::int32_t layer, std::uint64_t cache_length, const Bucket& bucket,
            double depth) const;

 private:
  struct Window {
    double length = 0;
    std::set<std::int32_t> layers;  // that use the window; empty if unknown
  };
  struct Use {
    double tokens = 0;
    double positions = 0;  // within the window, over all tokens
    bool passes_window = false;
  };

  std::map<int, Window> windows_;  // by segment
  std::map<Bucket, Use> uses_;
};

}  // namespace lmprof::analysis
