// All that ran during one typical token. Which token that is shows only once the whole trace has
// been summed up, so this reads it a second time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/filter.h"
#include "analysis/summary.h"
#include "trace/reader.h"

namespace lmprof::analysis {

struct Closeup {
  // A typical batch stands in where there is no token, and the first work where there is neither.
  enum class Subject { kToken, kBatch, kFirstWork };

  struct Label {
    std::string kind;  // such as "phase", "kernel" or "wait"
    std::string name;
    std::string op;  // of a kernel; its name if it has none
    std::optional<std::int32_t> layer;
    std::string shapes;
  };
  struct Bar {
    Interval time;  // may reach beyond the close-up's
    double barrier_ns = 0;
    std::size_t label = 0;
  };
  // The phases, a thread or a queue. What nests or overlaps takes further rows.
  struct Lane {
    std::string name;
    std::vector<std::vector<Bar>> rows;
  };

  std::optional<int> segment;  // as its Scope has it
  Subject subject{};
  std::int64_t token = 0;
  std::string phase;  // of a batch
  Interval time;
  bool is_cut = false;  // `time` ends early, because there was too much to keep
  std::vector<Label> labels;
  std::vector<Lane> lanes;
};

// At most one for each charted scope. `reader` is a new one, of the trace that `summary` is of.
std::vector<Closeup> take_closeups(trace::Reader& reader, const Summary& summary,
                                   const Filter& filter);

}  // namespace lmprof::analysis
