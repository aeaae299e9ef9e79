// Keeps the overview of a long trace in the user's cache, so that it need not be worked out again.
//
// Medians, the cost of timing and the findings all depend on the whole run, so no running total in
// the trace could give what a full read does. What is kept is that read's own output, under a hash
// of every byte of the trace and of this program. So it is never stale: a trace that has grown, is
// damaged, or meets another build of lmprof is read again.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "report/report.h"

namespace lmprof::report {

class KeptOverview {
 public:
  // A shorter trace is read in less than a second.
  static constexpr std::uintmax_t kShortestTrace = 4 << 20;

  // Make it before the trace is read. It does nothing if the trace is short, or there is no cache.
  explicit KeptOverview(std::filesystem::path trace, std::uintmax_t shortest = kShortestTrace);

  // What write_report gives for the whole trace, if that was kept. Only text and md are.
  std::optional<std::string> find(std::string_view format, const Options& options) const;
  // `summary` must be of the whole trace, as it is without any flag.
  void keep(const analysis::Summary& summary) const;

 private:
  std::filesystem::path trace_;
  std::string name_;  // of its file in the cache; empty if it has none
};

}  // namespace lmprof::report
