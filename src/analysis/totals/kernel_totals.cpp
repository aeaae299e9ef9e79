// Sums kernel runs, scales the timed steps up to all steps, and groups the sums into rows of
// kernels and of ops.
#include "analysis/totals/kernel_totals.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace lmprof::analysis {
namespace {

// More than any engine starts, and a bound on what a damaged file can make us allocate.
constexpr std::uint32_t kMaxLanes = 1024;

void add_thread_time(ThreadTime& sum, const ThreadTime& more) {
  sum.work_ms += more.work_ms;
  if (more.wait_ms) sum.wait_ms = sum.wait_ms.value_or(0) + *more.wait_ms;
}

void scale_thread_time(ThreadTime& time, double factor) {
  time.work_ms *= factor;
  if (time.wait_ms) *time.wait_ms *= factor;
}

void add_each(std::vector<double>& sums, const std::vector<double>& more) {
  sums.resize(more.size());
  std::ranges::transform(sums, more, sums.begin(), std::plus());
}

// For kernels that have no per-thread times.
void add_wall_time(KernelTotals::Sum& sum, const KernelTotals::Sum& more) {
  sum.depth_sum += more.depth_sum;
  sum.count += more.count;
  sum.total_ms += more.total_ms;
  sum.is_queueing = more.is_queueing;
}

KernelTotal describe(const trace::Kernel& kernel, const Bucket& bucket,
                     const trace::Definitions& defined) {
  KernelTotal row{.name = defined[kernel.name],
                  .phase = bucket.phase,
                  .device = defined[kernel.device],
                  .backend = defined[kernel.backend],
                  .opaque = kernel.opaque,
                  .global_size = kernel.global_size,
                  .local_size = kernel.local_size,
                  .shapes_text = defined.describe_shapes(kernel)};
  if (row.shapes_text.empty()) row.shapes_text = trace::Definitions::describe_sizes(kernel);
  if (kernel.node != trace::StringId{}) row.node = defined[kernel.node];
  if (kernel.op != trace::StringId{}) row.op = defined[kernel.op];
  if (kernel.layer >= 0) row.layer = kernel.layer;
  if (kernel.output.type != trace::StringId{}) {
    row.output = {defined[kernel.output.type], kernel.output.dims};
  }
  for (const trace::Tensor& input : kernel.inputs) {
    row.inputs.push_back({defined[input.type], input.dims});
  }
  return row;
}

}  // namespace

void add_thread_times(std::vector<ThreadTime>& sum, const std::vector<ThreadTime>& more) {
  sum.resize(std::max(sum.size(), more.size()));
  for (std::size_t thread = 0; thread < more.size(); ++thread) {
    add_thread_time(sum[thread], more[thread]);
  }
}

void KernelTotals::add(const Stratum& stratum, const trace::GraphRun& run, double ms_per_tick,
                       std::optional<double> depth) {
  if (run.lane >= kMaxLanes) return;
  Seen& seen = seen_[stratum];
  LaneSum& sum = seen.lanes[{run.graph, run.lane, run.waits_known}];
  ++sum.runs;
  sum.depth_sum += depth.value_or(std::numeric_limits<double>::quiet_NaN());
  const auto accumulate = [&](std::vector<double>& totals, const std::vector<trace::Ticks>& ticks) {
    totals.resize(run.durations.size());
    for (std::size_t place = 0; place < ticks.size(); ++place) {
      totals[place] += static_cast<double>(static_cast<std::int64_t>(ticks[place])) * ms_per_tick;
    }
    return static_cast<double>(std::accumulate(ticks.begin(), ticks.end(), trace::Ticks{0})) *
           ms_per_tick;
  };
  const double all_ms = accumulate(sum.total_ms, run.durations);
  const double wait_ms = accumulate(sum.wait_ms, run.waits);
  add_thread_time(seen.workers[run.track],
                  {all_ms - wait_ms, run.waits_known ? std::optional(wait_ms) : std::nullopt});
}

const KernelTotals::Workers& KernelTotals::workers(const Bucket& bucket) const {
  static const Workers kNone;
  const auto found = workers_.find(bucket);
  return found != workers_.end() ? found->second : kNone;
}

void KernelTotals::add(const Stratum& stratum, trace::KernelId kernel, double ms, Role role,
                       std::optional<double> depth) {
  Sum& sum = seen_[stratum].single_kernels[kernel];
  ++sum.count;
  sum.total_ms += ms;
  sum.depth_sum += depth.value_or(std::numeric_limits<double>::quiet_NaN());
  sum.is_queueing = role == Role::kQueuesForGpu;
  if (role == Role::kRunsOnGpu && sum.count == 1) with_gpu_kernels_.insert(stratum.bucket);
}

void KernelTotals::add(const KernelTotals& more) {
  for (const auto& [stratum, added] : more.seen_) {
    Seen& seen = seen_[stratum];
    for (const auto& [key, lane] : added.lanes) {
      LaneSum& sum = seen.lanes[key];
      sum.runs += lane.runs;
      sum.depth_sum += lane.depth_sum;
      add_each(sum.total_ms, lane.total_ms);
      add_each(sum.wait_ms, lane.wait_ms);
    }
    for (const auto& [id, sum] : added.single_kernels) add_wall_time(seen.single_kernels[id], sum);
    for (const auto& [track, time] : added.workers) add_thread_time(seen.workers[track], time);
  }
  with_gpu_kernels_.insert(more.with_gpu_kernels_.begin(), more.with_gpu_kernels_.end());
}

void KernelTotals::add_renamed(
    const KernelTotals& more, const std::function<trace::KernelId(trace::KernelId, bool)>& rename) {
  for (const auto& [stratum, added] : more.seen_) {
    Seen& seen = seen_[stratum];
    for (const auto& [id, sum] : by_kernel(added))
      add_wall_time(seen.single_kernels[rename(id, sum.is_queueing)], sum);
  }
  with_gpu_kernels_.insert(more.with_gpu_kernels_.begin(), more.with_gpu_kernels_.end());
}

std::map<trace::KernelId, KernelTotals::Sum> KernelTotals::by_kernel(const Seen& seen) const {
  std::map<trace::KernelId, Sum> sums = seen.single_kernels;
  for (const auto& [key, lane_sum] : seen.lanes) {
    const auto& [graph, lane, waits_known] = key;
    const std::vector<trace::KernelId>& kernels = (*defined_)[graph].kernels;
    for (std::size_t place = 0; place < kernels.size(); ++place) {
      if (kernels[place] == trace::KernelId{}) continue;
      Sum& sum = sums[kernels[place]];
      if (lane == 0) {
        sum.count += lane_sum.runs;
        sum.depth_sum += lane_sum.depth_sum;
        sum.total_ms += lane_sum.total_ms[place];
      }
      sum.threads.resize(std::max<std::size_t>(sum.threads.size(), lane + 1));
      const double wait_ms = lane_sum.wait_ms[place];
      add_thread_time(sum.threads[lane], {lane_sum.total_ms[place] - wait_ms,
                                          waits_known ? std::optional(wait_ms) : std::nullopt});
    }
  }
  return sums;
}

KernelTotals::Sums KernelTotals::finish(const Scales& scales) {
  Sums sums = scaled(scales);
  for (auto& [stratum, seen] : std::exchange(seen_, {})) {
    for (auto& [track, time] : seen.workers) {
      scale_thread_time(time, scales[stratum].time);
      add_thread_time(workers_[stratum.bucket][track], time);
    }
  }
  return sums;
}

KernelTotals::Sums KernelTotals::scaled(const Scales& scales) const {
  Sums sums;
  for (const auto& [stratum, seen] : seen_) {
    const Scale by = scales[stratum];
    for (auto& [kernel, more] : by_kernel(seen)) {
      // Lane 0 gives the wall time. If its event was lost, the other lanes' times are of no use.
      if (more.count == 0) continue;
      Sum& sum = sums[{stratum.bucket, kernel}];
      const std::uint64_t count = by.of(more.count);
      sum.count += count;
      sum.depth_sum +=
          more.depth_sum * static_cast<double>(count) / static_cast<double>(more.count);
      sum.total_ms += more.total_ms * by.time;
      for (ThreadTime& thread : more.threads) scale_thread_time(thread, by.time);
      add_thread_times(sum.threads, more.threads);
      // Where the GPU's own kernels were not seen, the ops that queued them are all that there is.
      sum.is_queueing = more.is_queueing && with_gpu_kernels_.contains(stratum.bucket);
    }
  }
  return sums;
}

std::vector<KernelTotal> list_kernels(const KernelTotals::Sums& sums, std::optional<int> segment,
                                      const trace::Definitions& defined) {
  using Identity = std::tuple<std::optional<std::string>, std::int32_t, trace::StringId,
                              trace::StringId, trace::StringId, trace::StringId, trace::StringId>;
  struct Group {
    const Bucket* bucket = nullptr;
    KernelTotals::Sum sum;
    std::map<trace::KernelId, double> variant_ms;
    std::set<engines::Part> parts;
  };
  std::map<Identity, Group> groups;
  for (const auto& [key, sum] : sums_of_segment(sums, segment)) {
    const auto& [bucket, id] = key;
    const trace::Kernel& kernel = defined[id];
    Group& group = groups[{bucket.phase, kernel.layer, kernel.name, kernel.node, kernel.op,
                           kernel.device, kernel.backend}];
    group.bucket = &bucket;
    group.sum.count += sum.count;
    group.sum.total_ms += sum.total_ms;
    add_thread_times(group.sum.threads, sum.threads);
    group.sum.roofline.add(sum.roofline);
    group.sum.is_queueing = group.sum.is_queueing || sum.is_queueing;
    group.variant_ms[id] += sum.total_ms;
    group.parts.insert(sum.part);
    for (const auto& [part, share] : sum.shares) group.parts.insert(part);
  }

  std::vector<KernelTotal> rows;
  for (const auto& [identity, group] : groups) {
    const auto longest = std::max_element(
        group.variant_ms.begin(), group.variant_ms.end(),
        [](const auto& left, const auto& right) { return left.second < right.second; });
    KernelTotal& row = rows.emplace_back(describe(defined[longest->first], *group.bucket, defined));
    if (group.parts.size() == 1) row.part = *group.parts.begin();
    row.is_queueing = group.sum.is_queueing;
    row.count = group.sum.count;
    row.total_ms = group.sum.total_ms;
    row.threads = group.sum.threads;
    row.roofline = group.sum.roofline;
    row.shape_variants = group.variant_ms.size();
  }
  std::ranges::stable_sort(rows, std::greater(), &KernelTotal::total_ms);
  return rows;
}

PhaseShare share_of_phase(const Totals& totals, const std::optional<std::string>& phase,
                          double ms) {
  const auto found = phase ? totals.by_kernel_phase.find(*phase) : totals.by_kernel_phase.end();
  if (found == totals.by_kernel_phase.end()) return {};
  const auto& [tokens, total_ms, unobserved_ms, split, steps, timed_steps] = found->second;
  PhaseShare share;
  // Kernels that ran side by side share that time, or their shares would pass the whole.
  const double own =
      split.overlap_ms > 0 ? split.kernels_ms / (split.kernels_ms + split.overlap_ms) : 1;
  if (total_ms > 0) share.percent = 100 * own * ms / total_ms;
  // Otherwise the unobserved tokens would count as having cost nothing.
  const bool was_observed = unobserved_ms <= total_ms / 100;
  if (tokens > 0 && was_observed) share.ms_per_token = ms / static_cast<double>(tokens);
  return share;
}

std::optional<std::uint64_t> timed_steps_of(const Totals& totals,
                                            const std::optional<std::string>& phase) {
  const auto found = phase ? totals.by_kernel_phase.find(*phase) : totals.by_kernel_phase.end();
  if (found == totals.by_kernel_phase.end() || found->second.timed_steps == found->second.steps)
    return std::nullopt;
  return found->second.timed_steps;
}

std::vector<OpTotal> list_ops(const Totals& totals) {
  std::map<std::tuple<std::optional<std::string>, std::string, std::string, bool>, OpTotal> groups;
  for (const KernelTotal& kernel : totals.kernels) {
    const std::string op = kernel.op.value_or(kernel.name);
    OpTotal& group = groups
                         .try_emplace({kernel.phase, op, kernel.backend, kernel.is_queueing},
                                      OpTotal{op, kernel.backend, kernel.phase, kernel.opaque,
                                              kernel.is_queueing})
                         .first->second;
    group.count += kernel.count;
    group.total_ms += kernel.total_ms;
    group.roofline.add(kernel.roofline);
  }
  double outside_phases_ms = 0;
  for (const auto& [key, row] : groups)
    outside_phases_ms += row.phase || row.is_queueing ? 0 : row.total_ms;
  std::vector<OpTotal> rows;
  for (auto& [key, row] : groups) {
    const PhaseShare share = share_of_phase(totals, row.phase, row.total_ms);
    row.percent = share.percent;
    if (!row.phase && outside_phases_ms > 0) row.percent = 100 * row.total_ms / outside_phases_ms;
    if (row.is_queueing) row.percent.reset();
    row.ms_per_token = share.ms_per_token;
    rows.push_back(std::move(row));
  }
  std::ranges::stable_sort(rows, std::greater(), &OpTotal::total_ms);
  return rows;
}

}  // namespace lmprof::analysis
