// Adds up how each phase used each GPU, and every transfer.
#pragma once

#include <map>

#include "analysis/phases/activity.h"
#include "analysis/totals/phase_totals.h"

namespace lmprof::analysis {

class DeviceTotals {
 public:
  explicit DeviceTotals(const trace::Definitions& defined) : defined_(&defined) {}

  // `delay_ns` is from the launch to the start, where the launch is known.
  void add_kernel(const Stratum& stratum, const DeviceWork& work, std::optional<double> delay_ns);
  // A transfer without a `device` was done by the host.
  void add_transfer(const Stratum& stratum, trace::StringId device, const NamedTotal& one);
  void add_busy_time(const Stratum& stratum, trace::StringId device, double ns);
  void add_work_outside_phases(const DeviceWork& work);
  void add_clock_error(trace::StringId device, double stated_ns, double seen_ns);
  void scale(const Scales& scales);

  // Fills in `gpu_use` and `transfers`. `totals.by_kernel_phase` must be filled in already.
  void add_up(std::optional<int> segment, bool misses_work_outside_phases, Totals& totals) const;
  std::vector<Gpu> gpus() const;

 private:
  using Key = std::pair<Stratum, trace::StringId>;

  const trace::Definitions* defined_;
  std::map<Key, GpuUse> use_;
  std::map<Key, NamedTotals> transfers_;
  std::map<trace::StringId, RunningUnion> outside_phases_;
  std::map<trace::StringId, std::optional<double>> clock_error_ns_;
};

// Which layers ran where, in decode, or in prefill if there was no decode. Empty if all ran on the
// host.
std::vector<Placement> place_layers(const Totals& totals);

}  // namespace lmprof::analysis
