// Collects the intervals of one phase's kernels, transfers and waits, and splits the phase's time
// between them.
#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "analysis/intervals.h"
#include "analysis/phases/phase_log.h"
#include "analysis/summary.h"
#include "trace/events.h"

namespace lmprof::analysis {

// A kernel or a copy on a device's queue.
struct DeviceWork {
  Interval time;
  double launched_ns;
  trace::StringId device;
  bool is_copy;
};

class Activity {
 public:
  // Adds a run of kernels. `gaps_ns` is the part of the interval that lay between them.
  void add_kernels(Interval interval, double gaps_ns = 0);
  // `own_ns` leaves out the kernels that this one called, which were added before it.
  void add_kernel(Interval interval, double own_ns);
  // An op on the host that queued work for a GPU. It counts as a kernel only if none of the GPU's
  // own kernels were seen in the phase.
  void add_queueing(Interval interval, double own_ns);
  void add_opaque_work(Interval interval);
  void add_transfer(Interval interval) { transfers_.push_back(interval); }
  void add_unobserved(Interval interval) { unobserved_.push_back(interval); }
  void add_step(trace::StringId name, Interval interval) { steps_.emplace_back(name, interval); }
  void add_device_work(const DeviceWork& work) { device_work_.push_back(work); }
  void add_device_wait(Interval interval) { device_waits_.push_back(interval); }
  void add_build(Interval interval) { builds_.push_back(interval); }
  void set_result_unclaimed(Interval interval) { result_unclaimed_ = interval; }
  // Device work whose times are missing. It ran after its launch, and before `done_by_ns` if known.
  void add_missing_work(double launched_ns, std::optional<double> done_by_ns);

  std::size_t size() const {
    return kernels_.size() + queueing_.size() + transfers_.size() + device_work_.size();
  }
  const std::vector<Interval>& builds() const { return builds_; }
  // Whether it has anything that is added up by name or by device.
  bool has_totals() const { return !builds_.empty() || !steps_.empty() || !device_work_.empty(); }
  // Extends the phase until the device has done its work. It also delays the phase's begin until
  // `busy_until_ns`, when the device had done the thread's earlier work, and then updates that.
  void settle_time(Phase& phase, double& busy_until_ns) const;
  std::map<trace::StringId, double> busy_ns_by_device() const;
  // For how long each named step lasted while only the host worked.
  std::map<trace::StringId, double> host_ns_by_step() const;

  struct Split {
    TimeSplit parts;
    double missing_ms;  // the part of the unobserved time that missing device work accounts for
  };
  // Where they coincide, kernels count first, then transfers, unobserved time and device idle time.
  Split split(Interval phase, double paused_ns, bool kernels_left_out) const;

 private:
  // When the device finished the phase's work. Minus infinity if there was none.
  double device_end_ns() const;
  // For how long the device had finished while the program had not come back for the result.
  double forgotten_ns() const;

  std::vector<Interval> kernels_;
  std::vector<Interval> queueing_;
  std::vector<Interval> transfers_;
  std::vector<Interval> unobserved_;
  std::vector<DeviceWork> device_work_;
  std::vector<Interval> device_waits_;
  std::vector<Interval> builds_;
  std::vector<std::pair<trace::StringId, Interval>> steps_;
  std::optional<Interval> result_unclaimed_;
  double kernels_ns_ = 0;  // the sum of their lengths, even where they overlap
  double queueing_ns_ = 0;
  double gaps_ns_ = 0;
  double missing_from_ = kNever;
  double missing_until_ = -kNever;
  bool has_opaque_work_ = false;
};

}  // namespace lmprof::analysis
