// Weighs the quality of tuning variants, such as their perplexity, against their cost.
#pragma once

#include "experiment/tune/variant.h"

namespace lmprof::tune {

struct Quality {
  double value = 0;
  std::optional<double> error;  // if "+/-" or "±" and a number follow it
};

// The number that the pattern last finds in the log.
std::optional<Quality> quality_in(const std::filesystem::path& log, const QualityStep& step);

// Why the quality misses the plan's floor, or an empty string if it passes. Throws
// std::runtime_error if the floor is relative and the baseline has no quality.
std::string why_below_floor(double quality, const Variant& baseline, const QualityStep& step);

// Sets each variant's score, and whether it is on the Pareto front.
void weigh_quality(Variants& variants, const QualityStep& step);

}  // namespace lmprof::tune
