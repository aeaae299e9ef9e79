// An index of a trace, with which a report on some time costs what it shows.
//
// The numbers of tokens and requests, the cost of timing ops and the weights of samples all depend
// on the whole run. So one full read stores the SettledRun, in blocks that are found by time. A
// report loads those that it needs, and counts ops from just the trace's chunks of that time.
#pragma once

#include <filesystem>
#include <fstream>
#include <memory>

#include "analysis/summary.h"
#include "trace/reader.h"

namespace lmprof::analysis {

// As `summarize` from the trace's start. It also writes an index, which holds for any filter.
Summary summarize_and_index(trace::Reader& reader, const Filter& filter, std::ostream& index);

class DamagedIndex : public std::runtime_error {
 public:
  DamagedIndex() : std::runtime_error("the trace's index is damaged") {}
};

struct IndexHead;

// The index must be of the same bytes, and by the same build. Any function may throw
// DamagedIndex.
class Index {
 public:
  explicit Index(const std::filesystem::path& path);
  ~Index();

  std::uint64_t request_count() const;
  // `number` must be below the count.
  RequestRow request(std::uint64_t number);
  // Gives what a full read would, and sooner the shorter the filter's time. A GPU's work may be
  // placed otherwise, within its clock's error. No value if a phase in that time got work, or
  // news that work is missing, after it was settled. The reader must be new.
  std::optional<Summary> summarize(trace::Reader& reader, const Filter& filter);

 private:
  std::ifstream file_;
  std::unique_ptr<const IndexHead> head_;
};

}  // namespace lmprof::analysis
