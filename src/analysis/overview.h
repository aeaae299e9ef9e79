// Selects what a report's overview shows from a summary: shared settings, the longest ops, and
// tables that compare segments or devices.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/table.h"

namespace lmprof::analysis {

// The recording's properties, and those on which all segments agree.
Properties shared_properties(const Summary& summary);

// The date and time at so many milliseconds into the recording, in the device's zone, such as
// "2026-03-01T14:05:09.120+01:00". Empty if the trace has lost its start.
std::string clock_text(const RecordingFacts& recording, double ms);

// One row a segment, with the settings in which they differ.
Table segment_table(const Summary& summary);

// One row for each device, by its name.
Table device_table(const std::vector<std::pair<std::string, Summary>>& devices);

// The phases whose ops are worth showing, decode first. The last is for ops outside phases.
std::vector<std::optional<std::string>> phases_with_ops();

struct TopOps {
  std::optional<std::string> phase;
  std::vector<OpTotal> ops;  // longest first
};
// The longest ops of each of those phases. If none has ops, those of the longest op's phase.
std::vector<TopOps> top_ops(const Totals& totals, std::size_t most);

// The reasons to trust the figures less, which reports print as caveats.
struct Caveats {
  std::map<std::string, double> unobserved_ms;  // by reason
  std::set<std::string> opaque_backends;
  // The mean kernel time of each GPU whose kernels are so short that timing them slows decode.
  std::vector<std::pair<std::string, double>> short_kernels_us;
  bool has_estimates = false;
};
Caveats caveats_about(const Summary& summary);

}  // namespace lmprof::analysis
