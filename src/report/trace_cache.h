// Keeps the overview and the index (analysis/index/index.h) of a long trace in the user's cache, so
// that the trace need not be read whole again.
//
// Both come from a full read, and are filed under a hash of every byte of the trace and of this
// program. So they are never stale: a trace that has grown, is damaged, or meets another build of
// lmprof is read again.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "analysis/index/index.h"
#include "report/report.h"

namespace lmprof::report {

class TraceCache {
 public:
  // A shorter trace is read in less than a second.
  static constexpr std::uintmax_t kShortestTrace = 4 << 20;

  // It keeps nothing if the trace is short, or there is no cache.
  explicit TraceCache(std::filesystem::path trace, std::uintmax_t shortest = kShortestTrace);

  // What write_report gives for the whole trace, if that was kept. Only text and md are.
  std::optional<std::string> overview(std::string_view format, const Options& options) const;
  // As analysis::summarize. A filter on time uses the index. A full read keeps the index, and
  // without a filter the overview.
  analysis::Summary summarize(const analysis::Filter& filter = {}) const;

  struct Request {
    std::optional<analysis::RequestRow> row;  // empty if the trace has none of that number
    std::uint64_t count = 0;                  // in the trace
  };
  Request request(std::uint64_t number) const;

 private:
  using Stamp = std::pair<std::uintmax_t, std::filesystem::file_time_type>;
  Stamp stamp_now() const;
  std::filesystem::path file_for(std::string_view kind) const;
  bool ask_index(const std::function<void(analysis::Index&)>& ask) const;
  void keep(std::string_view kind, const std::function<void(std::ostream&)>& write) const;
  void keep_overview(const analysis::Summary& summary) const;

  std::filesystem::path trace_;
  Stamp stamp_;       // from before the trace was hashed
  std::string name_;  // of its files in the cache; empty if it has none
};

}  // namespace lmprof::report
