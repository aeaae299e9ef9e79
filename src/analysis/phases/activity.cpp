// Splits a phase's time by taking the union of its intervals, one kind of work after another, so
// that no moment counts twice.
#include "analysis/phases/activity.h"

#include <algorithm>
#include <utility>

namespace lmprof::analysis {

void Activity::add_kernels(Interval interval, double gaps_ns) {
  kernels_.push_back(interval);
  kernels_ns_ += interval.length();
  gaps_ns_ += gaps_ns;
}

void Activity::add_kernel(Interval interval, double own_ns) {
  while (!kernels_.empty() && kernels_.back().begin >= interval.begin &&
         kernels_.back().end <= interval.end) {
    kernels_.pop_back();
  }
  kernels_.push_back(interval);
  kernels_ns_ += own_ns;
}

void Activity::add_queueing(Interval interval, double own_ns) {
  queueing_.push_back(interval);
  queueing_ns_ += own_ns;
}

void Activity::add_opaque_work(Interval interval) {
  add_kernels(interval);
  has_opaque_work_ = true;
}

void Activity::add_missing_work(double launched_ns, std::optional<double> done_by_ns) {
  missing_from_ = std::min(missing_from_, launched_ns);
  missing_until_ = std::max(missing_until_, done_by_ns.value_or(-kNever));
}

double Activity::device_end_ns() const {
  double end = missing_until_;
  for (const DeviceWork& work : device_work_) end = std::max(end, work.time.end);
  return end;
}

double Activity::forgotten_ns() const {
  if (!result_unclaimed_ || device_work_.empty() || has_opaque_work_ || missing_from_ != kNever)
    return 0;
  double done = result_unclaimed_->begin;
  for (const DeviceWork& work : device_work_) {
    if (work.launched_ns < result_unclaimed_->end) done = std::max(done, work.time.end);
  }
  return std::max(0.0, result_unclaimed_->end - done);
}

void Activity::settle_time(Phase& phase, double& busy_until_ns) const {
  const double end_ns = device_end_ns();
  phase.time.end = std::max(phase.time.end, end_ns);
  phase.time.begin = std::clamp(busy_until_ns, phase.time.begin, phase.time.end);
  phase.paused_ns = std::min(phase.paused_ns + forgotten_ns(), phase.time.length());
  busy_until_ns = std::max(busy_until_ns, end_ns);
}

std::map<trace::StringId, double> Activity::busy_ns_by_device() const {
  std::map<trace::StringId, std::vector<Interval>> intervals;
  for (const DeviceWork& work : device_work_) intervals[work.device].push_back(work.time);
  std::map<trace::StringId, double> busy;
  for (auto& [device, times] : intervals) busy[device] = covered_length(std::move(times));
  return busy;
}

std::map<trace::StringId, double> Activity::host_ns_by_step() const {
  std::map<trace::StringId, double> host_ns;
  if (steps_.empty()) return host_ns;
  std::vector<Interval> busy;
  for (const auto* kind : {&kernels_, &transfers_, &unobserved_, &device_waits_})
    busy.insert(busy.end(), kind->begin(), kind->end());
  if (std::ranges::all_of(device_work_, &DeviceWork::is_copy))
    busy.insert(busy.end(), queueing_.begin(), queueing_.end());
  for (const DeviceWork& work : device_work_)
    busy.push_back({std::min(work.launched_ns, work.time.begin), work.time.end});
  if (missing_from_ != kNever) busy.push_back({missing_from_, kNever});
  busy = merged(std::move(busy));
  for (const auto& [name, step] : steps_) {
    double& ns = host_ns[name];
    ns += step.length();
    for (auto other = std::ranges::upper_bound(busy, step.begin, {}, &Interval::end);
         other != busy.end() && other->begin < step.end; ++other)
      ns -= std::min(other->end, step.end) - std::max(other->begin, step.begin);
  }
  return host_ns;
}

Activity::Split Activity::split(Interval phase, double paused_ns, bool kernels_left_out) const {
  std::vector<Interval> all = kernels_;
  std::vector<Interval> transfers = transfers_;
  std::vector<Interval> outstanding = device_waits_;
  double kernel_sum = kernels_ns_;
  if (std::ranges::all_of(device_work_, &DeviceWork::is_copy)) {
    all.insert(all.end(), queueing_.begin(), queueing_.end());
    kernel_sum += queueing_ns_;
  }
  for (const DeviceWork& work : device_work_) {
    (work.is_copy ? transfers : all).push_back(work.time);
    if (!work.is_copy) kernel_sum += work.time.length();
    outstanding.push_back({work.launched_ns, work.time.end});
  }

  double covered = 0;
  const auto newly_covered = [&](const std::vector<Interval>& more) {
    if (more.empty() && covered > 0) return 0.0;
    all.insert(all.end(), more.begin(), more.end());
    const double before = std::exchange(covered, covered_length(all, phase));
    return covered - before;
  };
  double left = std::max(0.0, phase.length() - paused_ns);
  const auto take_ms = [&](double wanted_ns) {
    const double taken = std::clamp(wanted_ns, 0.0, left);
    left -= taken;
    return taken / kNsPerMs;
  };

  Split split{};
  TimeSplit& parts = split.parts;
  const double kernels = newly_covered({});
  parts.kernels_ms = take_ms(kernels - gaps_ns_);
  parts.transfers_ms = take_ms(newly_covered(transfers));
  parts.unobserved_ms = take_ms(kernels_left_out ? left : newly_covered(unobserved_));
  if (missing_from_ != kNever)
    split.missing_ms = take_ms(newly_covered({{missing_from_, phase.end}}));
  parts.unobserved_ms += split.missing_ms;
  parts.device_idle_ms = take_ms(newly_covered(outstanding));
  parts.host_ms = take_ms(left);
  // The overlap includes kernels that ran while the device still worked for an earlier phase.
  // Less than this is none: a kernel and one inside it may be converted by different snapshots of
  // the clock, whose rates differ by up to a few parts in a million.
  const double rounding_ns = std::max(1.0, kernels * 1e-5);
  if (kernel_sum - kernels > rounding_ns) parts.overlap_ms = (kernel_sum - kernels) / kNsPerMs;
  return split;
}

}  // namespace lmprof::analysis
