// Adds up the times of kernels by segment and phase. Memory use grows with the number of distinct
// kernels, not with the number of their runs.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <vector>

#include "analysis/summary.h"
#include "engines/ops.h"

namespace lmprof::analysis {

// The work of one kind of phase in one segment.
struct Bucket {
  int segment = 0;
  std::optional<std::string> phase;
  auto operator<=>(const Bucket&) const = default;
};

// The timed steps of a bucket that have one size and one Phase::round. Each of them stands for
// equally many untouched steps (whose ops were not timed), as in stratified sampling.
struct Stratum {
  Bucket bucket;
  std::uint32_t tokens = 0;
  std::uint8_t round = 0;
  auto operator<=>(const Stratum&) const = default;
};

// The factors that turn what was seen in a stratum's steps into the total of all that they stand
// for.
struct Scale {
  double count = 1;
  double time = 1;

  std::uint64_t of(std::uint64_t seen) const {
    return static_cast<std::uint64_t>(whole_number(std::round(static_cast<double>(seen) * count)));
  }
  NamedTotal of(NamedTotal seen) const {
    seen.count = of(seen.count);
    seen.total_ms *= time;
    seen.bytes = of(seen.bytes);
    return seen;
  }
};

struct Scales {
  std::map<Stratum, Scale> of_strata;

  Scale operator[](const Stratum& stratum) const {
    const auto found = of_strata.find(stratum);
    return found != of_strata.end() ? found->second : Scale{};
  }
};

class KernelTotals {
 public:
  explicit KernelTotals(const trace::Definitions& defined) : defined_(&defined) {}

  // `depth` is how many tokens each of the run's tokens could attend to, on average.
  void add(const Stratum& stratum, const trace::GraphRun& run, double ms_per_tick,
           std::optional<double> depth);
  enum class Role { kRunsOnHost, kQueuesForGpu, kRunsOnGpu };
  void add(const Stratum& stratum, trace::KernelId kernel, double ms, Role role,
           std::optional<double> depth);
  void add(const KernelTotals& more);
  // Adds only the counts and wall times of `more`, each under the kernel that `rename` returns.
  void add_renamed(const KernelTotals& more,
                   const std::function<trace::KernelId(trace::KernelId, bool is_queueing)>& rename);
  std::size_t stratum_count() const { return seen_.size(); }

  struct Sum {
    std::uint64_t count = 0;
    double total_ms = 0;
    std::vector<ThreadTime> threads;
    double depth_sum = 0;  // over its runs; NaN if any run's depth is unknown
    Roofline roofline;
    bool is_queueing = false;
    // Set by PartFinder. A kernel that serves several parts has the share of its runs in each.
    engines::Part part{};
    std::map<engines::Part, double> shares;
  };
  using Sums = std::map<std::pair<Bucket, trace::KernelId>, Sum>;
  Sums scaled(const Scales& scales) const;
  // Like `scaled`, but it also adds up the workers and frees the rest. Call it after the last
  // `add`.
  Sums finish(const Scales& scales);

  // Each worker thread's time in all kernels. Empty before `finish`.
  using Workers = std::map<trace::TrackId, ThreadTime>;
  const Workers& workers(const Bucket& bucket) const;

 private:
  // A graph's runs are added up position by position, which is all that the hot loop does.
  struct LaneSum {
    std::uint64_t runs = 0;
    double depth_sum = 0;
    std::vector<double> total_ms;
    std::vector<double> wait_ms;
  };
  using LaneKey =
      std::tuple<trace::GraphId, std::uint32_t, bool>;  // lane, and whether waits are known
  struct Seen {
    std::map<LaneKey, LaneSum> lanes;
    std::map<trace::KernelId, Sum> single_kernels;
    Workers workers;
  };

  std::map<trace::KernelId, Sum> by_kernel(const Seen& seen) const;

  const trace::Definitions* defined_;
  std::map<Stratum, Seen> seen_;
  std::map<Bucket, Workers> workers_;
  std::set<Bucket> with_gpu_kernels_;
};

// The entries of one segment, or all, in a map that is sorted by bucket. `key_of` gives the lowest
// key that has a bucket.
template <class Map>
auto entries_of_segment(const Map& map, std::optional<int> segment, auto key_of) {
  if (!segment) return std::ranges::subrange(map.begin(), map.end());
  return std::ranges::subrange(map.lower_bound(key_of(Bucket{*segment})),
                               map.lower_bound(key_of(Bucket{*segment + 1})));
}
inline auto sums_of_segment(const KernelTotals::Sums& sums, std::optional<int> segment) {
  return entries_of_segment(
      sums, segment, [](const Bucket& bucket) { return std::pair(bucket, trace::KernelId{}); });
}

// Lists the kernels of one segment or of all, longest first. Kernels that differ only in their
// shapes share a row.
std::vector<KernelTotal> list_kernels(const KernelTotals::Sums& sums, std::optional<int> segment,
                                      const trace::Definitions& defined);

inline engines::OpTraits traits_of(const KernelTotal& kernel) {
  return engines::traits_of(kernel.op.value_or(""), kernel.node.value_or(kernel.name));
}

struct PhaseShare {
  std::optional<double> percent;
  std::optional<double> ms_per_token;
};

// Expresses `ms` of kernel time as a share of the phase that it ran in, and per token.
PhaseShare share_of_phase(const Totals& totals, const std::optional<std::string>& phase, double ms);

// How many of a phase's steps had their ops timed. No value if all of them had.
std::optional<std::uint64_t> timed_steps_of(const Totals& totals,
                                            const std::optional<std::string>& phase);

// Needs the kernels and by_kernel_phase of `totals`.
std::vector<OpTotal> list_ops(const Totals& totals);

void add_thread_times(std::vector<ThreadTime>& sum, const std::vector<ThreadTime>& more);

}  // namespace lmprof::analysis
