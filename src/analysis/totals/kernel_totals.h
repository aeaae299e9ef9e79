// Adds up kernels. Memory follows the number of distinct kernels, not of their runs.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/summary.h"
#include "trace/definitions.h"

namespace lmprof::analysis {

// The work of one kind of phase in one segment.
struct Bucket {
  int segment = 0;
  std::optional<std::string> phase;
  auto operator<=>(const Bucket&) const = default;
};

// From the steps whose ops were timed to all steps.
struct Scale {
  double count = 1;
  double time = 1;

  std::uint64_t of(std::uint64_t seen) const {
    return static_cast<std::uint64_t>(whole_number(std::round(static_cast<double>(seen) * count)));
  }
  void apply(NamedTotal& total) const {
    total = {total.name, of(total.count), total.total_ms * time, of(total.bytes)};
  }
};

class KernelTotals {
 public:
  explicit KernelTotals(const trace::Definitions& defined) : defined_(&defined) {}

  // `depth` is how many tokens each of the run's tokens could attend to, on average.
  void add(const Bucket& bucket, const trace::GraphRun& run, double ms_per_tick,
           std::optional<double> depth);
  enum class Role { kRunsOnHost, kQueuesForGpu, kRunsOnGpu };
  void add(const Bucket& bucket, trace::KernelId kernel, double ms, Role role);

  struct Sum {
    std::uint64_t count = 0;
    double total_ms = 0;
    std::vector<ThreadTime> threads;
    double depth_sum = 0;  // over its runs; not a number if a run's is unknown
    Demand demand;
    bool is_queueing = false;
  };
  using Sums = std::map<std::pair<Bucket, trace::KernelId>, Sum>;
  Sums sums() const;
  // Call it after the last `add`.
  void scale(const Bucket& bucket, Scale by);

  // By the thread's own track, over all kernels.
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

  const trace::Definitions* defined_;
  std::map<Bucket, std::map<LaneKey, LaneSum>> lanes_;
  std::map<Bucket, Workers> workers_;
  Sums single_kernels_;
  std::map<Bucket, Scale> scales_;
  std::set<Bucket> with_gpu_kernels_;
};

// One row for all variants of a kernel, for one segment or for all. Longest first.
std::vector<KernelTotal> list_kernels(const KernelTotals::Sums& sums, std::optional<int> segment,
                                      const trace::Definitions& defined);

struct PhaseShare {
  std::optional<double> percent;
  std::optional<double> ms_per_token;
};

// What `ms` of kernels amounts to in the phase that they ran in.
PhaseShare share_of_phase(const Totals& totals, const std::optional<std::string>& phase, double ms);

// How many steps the figures of a phase's ops stand on. Nothing if that is all of them.
std::optional<std::uint64_t> timed_steps_of(const Totals& totals,
                                            const std::optional<std::string>& phase);

// Needs the kernels and by_kernel_phase of `totals`.
std::vector<OpTotal> list_ops(const Totals& totals);

void add_thread_times(std::vector<ThreadTime>& sum, const std::vector<ThreadTime>& more);

}  // namespace lmprof::analysis
