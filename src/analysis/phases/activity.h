// All that went on for one phase, from which its time is split into parts.
#pragma once

#include <map>
#include <optional>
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
  // `gaps_ns` of the interval lay between kernels.
  void add_kernels(Interval interval, double gaps_ns = 0);
  // The rest of the interval is that of the kernels that it called, which were added before.
  void add_kernel(Interval interval, double own_ns);
  // An op on the host that queued work for a GPU. It counts as a kernel only if the phase has none
  // of that GPU's own.
  void add_queueing(Interval interval, double own_ns);
  void add_opaque_work(Interval interval);
  void add_transfer(Interval interval) { transfers_.push_back(interval); }
  void add_unobserved(Interval interval) { unobserved_.push_back(interval); }
  void add_device_work(const DeviceWork& work) { device_work_.push_back(work); }
  void add_device_wait(Interval interval) { device_waits_.push_back(interval); }
  void add_build(Interval interval) { builds_.push_back(interval); }
  void set_away(Interval interval) { away_ = interval; }
  // At some time between its launch and `done_by_ns`, if known, ran work whose times are missing.
  void add_missing_work(double launched_ns, std::optional<double> done_by_ns);

  std::size_t size() const {
    return kernels_.size() + queueing_.size() + transfers_.size() + device_work_.size();
  }
  const std::vector<Interval>& builds() const { return builds_; }
  // A phase lasts until the device has done its work, and begins once the device has done that of
  // its thread's earlier phases. That is at `busy_until_ns`, which this moves on.
  void settle_time(Phase& phase, double& busy_until_ns) const;
  std::map<trace::StringId, double> busy_ns_by_device() const;

  struct Split {
    TimeSplit parts;
    double missing_ms;  // the part of the unobserved time that missing device work accounts for
  };
  // Where they coincide, kernels count first, then transfers, unobserved time and device idle time.
  Split split(Interval phase, double paused_ns, bool kernels_left_out) const;

 private:
  // Minus infinity without device work.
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
  std::optional<Interval> away_;
  double kernels_ns_ = 0;  // added up, wherever they overlap
  double queueing_ns_ = 0;
  double gaps_ns_ = 0;
  double missing_from_ = kNever;
  double missing_until_ = -kNever;
  bool has_opaque_work_ = false;
};

}  // namespace lmprof::analysis
