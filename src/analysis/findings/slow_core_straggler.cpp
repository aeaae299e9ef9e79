// Finding: some threads run on little cores, and the others wait for them.
#include <cmath>
#include <set>
#include <sstream>

#include "analysis/findings/checks.h"
#include "facts/facts.h"

namespace lmprof::analysis::findings {
namespace {

struct Cluster {
  std::string list;
  std::set<int> cpus;
  double mhz = 0;
};

// Parses "0-3 Cortex-A55 up to 1800 MHz; 4,6 Cortex-A78 up to 2400 MHz". Slowest first.
std::vector<Cluster> clusters_in(const std::string& description) {
  constexpr int kMaxCpus = 4096;
  constexpr std::size_t kLongest = 2048;  // some fifty clusters, which no device has
  if (description.size() > kLongest) return {};
  std::vector<Cluster> clusters;
  std::istringstream parts(description);
  for (std::string part; std::getline(parts >> std::ws, part, ';');) {
    const std::size_t speed = part.find("up to ");
    if (speed == std::string::npos) return {};
    Cluster& cluster = clusters.emplace_back(Cluster{part.substr(0, part.find(' '))});
    std::istringstream(part.substr(speed + 6)) >> cluster.mhz;
    std::istringstream ranges(cluster.list);
    for (int first = 0, last = 0; ranges >> first; ranges.ignore()) {
      last = first;
      if (ranges.peek() == '-') ranges.ignore() >> last;
      for (int cpu = std::max(first, 0); cpu <= std::min(last, kMaxCpus); ++cpu)
        cluster.cpus.insert(cpu);
    }
  }
  std::sort(clusters.begin(), clusters.end(),
            [](const Cluster& left, const Cluster& right) { return left.mhz < right.mhz; });
  return clusters;
}

// The fraction of decode batches, by their sorted begins, that began with the thread on that
// cluster.
double share_on(const Cluster& cluster, const Series& cores, const std::vector<double>& begins_ns) {
  const auto is_there = [&](double ns) {
    const double core = cores.at(cores.step_around(ns, 0).begin);
    return cluster.cpus.contains(static_cast<int>(std::lround(core))) ? 1.0 : 0.0;
  };
  // A thread may live for only a few of them. Before and after that, its core stays the same.
  const auto first = std::ranges::lower_bound(begins_ns, cores.extent().begin);
  const auto last = std::upper_bound(first, begins_ns.end(), cores.extent().end);
  double there = is_there(-kNever) * static_cast<double>(first - begins_ns.begin()) +
                 is_there(kNever) * static_cast<double>(begins_ns.end() - last);
  for (auto ns = first; ns != last; ++ns) there += is_there(*ns);
  return ratio(there, begins_ns.size());
}

struct Group {
  double threads = 0;
  double work_ms = 0;
  double wait_ms = 0;

  double waiting() const { return ratio(wait_ms, work_ms + wait_ms); }
};

}  // namespace

Result slow_core_straggler(const Evidence& run) {
  const std::vector<Cluster> clusters = clusters_in(run.text(facts::kClusters));
  if (clusters.size() < 2) return std::nullopt;
  const Cluster& little = clusters.front();
  // Favoured cores of one design differ by a few percent.
  if (little.mhz > 0.85 * clusters.back().mhz) return std::nullopt;

  std::vector<double> begins_ns;
  for (const BatchRow* batch : run.rows.batches) {
    if (batch->phase == kDecode) begins_ns.push_back(batch->begin_ms * kNsPerMs);
  }
  std::ranges::sort(begins_ns);
  Group slow;
  Group fast;
  for (const auto& [track, time] : run.kernels.workers({run.segment.number, kDecode})) {
    const Series* cores = run.sensors.cores_of(subject_of(run.defined[track], run.defined));
    if (cores == nullptr || !time.wait_ms) return std::nullopt;
    Group& group = share_on(little, *cores, begins_ns) >= 0.7 ? slow : fast;
    group = {group.threads + 1, group.work_ms + time.work_ms, group.wait_ms + *time.wait_ms};
  }
  if (slow.threads == 0 || (fast.threads > 0 && slow.waiting() > fast.waiting() / 2))
    return std::nullopt;
  std::string big_cpus;
  double big_count = 0;
  for (const Cluster& cluster : std::span(clusters).subspan(1)) {
    big_cpus += (big_cpus.empty() ? "" : ",") + cluster.list;
    big_count += static_cast<double>(cluster.cpus.size());
  }
  // The time that the big cores would need for all of the work.
  const double threads = slow.threads + fast.threads;
  const double kernels_ms = (slow.work_ms + slow.wait_ms) / slow.threads;
  const double big_share_ms = fast.threads > 0
                                  ? fast.work_ms / fast.threads
                                  : slow.work_ms / slow.threads * little.mhz / clusters[1].mhz;
  const double cost_ms = kernels_ms - big_share_ms * threads / std::min(threads, big_count);
  if (!run.is_significant(cost_ms)) return std::nullopt;
  return Finding{
      .title = "Threads on little cores",
      .message = fmt::format("{:g} of {:g} threads ran on CPUs {} (up to {:g} MHz).", slow.threads,
                             threads, little.list, little.mhz) +
                 (fast.threads > 0 ? fmt::format(" They waited at barriers for {:.0f}% of their "
                                                 "time, and the others for {:.0f}%.",
                                                 100 * slow.waiting(), 100 * fast.waiting())
                                   : ""),
      .remedy = {kBigCoresOnly, static_cast<int>(std::min(threads, big_count)), big_cpus},
      .cost_ms = cost_ms,
      .evidence = {{"threads_on_little_cores", slow.threads},
                   {"others_wait_percent", 100 * fast.waiting()}}};
}

}  // namespace lmprof::analysis::findings
