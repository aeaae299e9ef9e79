// The timeline of one typical token, for the HTML report: everything that ran on each thread and
// GPU queue. The token is chosen from the summary, so this reads the trace a second time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/filter.h"
#include "analysis/summary.h"
#include "trace/reader.h"

namespace lmprof::analysis {

struct TokenTimeline {
  // Without tokens it shows a typical batch, and without batches the start of the work.
  enum class Subject { kToken, kBatch, kFirstWork, kSlowestToken };

  struct Label {
    std::string kind;  // such as "phase", "kernel" or "wait"
    std::string name;
    std::string op;  // a kernel's op, or its name if it has none
    std::optional<std::int32_t> layer;
    std::string shapes;
  };
  struct Bar {
    Interval time;  // may begin before the timeline does, or end after it
    double barrier_ns = 0;
    std::size_t label = 0;
  };
  // One lane has the phases, and each thread and queue has another. Bars that overlap take extra
  // rows.
  struct Lane {
    std::string name;
    std::vector<std::vector<Bar>> rows;
  };

  std::optional<int> segment;  // equal to Scope::segment
  Subject subject{};
  std::int64_t token = 0;
  std::string phase;  // of a batch
  Interval time;
  bool is_cut = false;  // `time` ends early, because there was too much to keep
  std::vector<Label> labels;
  std::vector<Lane> lanes;
};

// For each charted scope, the typical one and perhaps the slowest. `reader` must be at the start of
// the summary's trace.
std::vector<TokenTimeline> token_timelines(trace::Reader& reader, const Summary& summary,
                                           const Filter& filter);

}  // namespace lmprof::analysis
