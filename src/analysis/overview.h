// What an overview picks out of a summary, or sets side by side.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/table.h"

namespace lmprof::analysis {

// The recording's, and those on which all segments agree.
Properties shared_properties(const Summary& summary);

// One row a segment, with the settings in which they differ.
Table segment_table(const Summary& summary);

// The table of phases, with rows that make it add up to the wall time.
Table phase_table(const Summary& summary);

// One row for each device, by its name.
Table device_table(const std::vector<std::pair<std::string, Summary>>& devices);

// The phases whose ops are worth showing, decode first. The last is for ops outside phases.
std::vector<std::optional<std::string>> phases_with_ops();

struct TopOps {
  std::optional<std::string> phase;
  std::vector<OpTotal> ops;  // longest first
};
// For each of those phases that has any, or else for that of the longest op.
std::vector<TopOps> top_ops(const Totals& totals, std::size_t most);

// What weakens the figures.
struct Doubts {
  std::map<std::string, double> unobserved_ms;  // by reason
  std::set<std::string> opaque_backends;
  // For each GPU whose kernels are so short that timing all of them slows decode, their mean
  // length.
  std::vector<std::pair<std::string, double>> short_kernels_us;
  bool has_estimates = false;
};
Doubts doubts_about(const Summary& summary);

}  // namespace lmprof::analysis
