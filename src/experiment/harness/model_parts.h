// A token's time by part of the model. Engines name their ops differently, but share these.
#pragma once

#include <set>

#include "analysis/summary.h"

namespace lmprof::harness {

// The rows that stand beside the parts, so that all add up to the token's time.
inline constexpr char kOutsideOps[] = "outside ops";
inline constexpr char kUnobserved[] = "unobserved";
inline constexpr char kBetweenPhases[] = "between phases";

using PartTimes = std::map<std::string, double>;  // ms a token, by the row's name

// For prefill or decode, which includes sampling. Empty unless the phase's ops were all timed.
PartTimes part_times_of(const analysis::Summary& summary, const std::string& phase);

// Whether the row's time could belong to any part, since its ops have none or were not seen.
bool is_unassigned(const std::string& row);
// Whether the row lies between one evaluation of the model and the next, as sampling does.
bool is_after_model(const std::string& row);
// Whether the row is a part that ops are known to belong to.
bool is_named_part(const std::string& row);

// The time of `own` that `rival` may count in `row`: ops without a part, and the rows that the
// rival lacks, as when it fuses a norm into a multiplication or its sampling is not seen. A side
// wins a row only if it still would with this time added.
double doubtful_ms(const PartTimes& own, const PartTimes& rival, const std::string& row);

// The types of the weights that a step of decode multiplies by, as the engine names them.
std::set<std::string> weight_types_of(const analysis::Summary& summary);

}  // namespace lmprof::harness
