// Looks up the settings, kernel times and scheduler delays that several findings need.
#include "analysis/findings/evidence.h"

#include <algorithm>
#include <set>

#include "analysis/phases/by_kind.h"
#include "engines/all.h"
#include "facts/facts.h"

namespace lmprof::analysis::findings {

WholeRun::WholeRun(const Summary& summary)
    : major_faults(
          total_of(summary.sensors, trace::quantities::kMajorFaults, std::nullopt).value_or(0)) {
  for (const SensorTotal& sensor : summary.sensors) {
    if (sensor.quantity == trace::quantities::kOnlineCpus.name) online_cpus.push_back(sensor);
  }
  const auto clock = std::ranges::find(summary.sensors, trace::quantities::kCpuFrequency.name,
                                       &SensorTotal::quantity);
  if (clock != summary.sensors.end()) top_cpu_mhz = clock->max.value_or(0);
}

Evidence::Evidence(const Run& run, const WholeRun& of_run, const Segment& own,
                   const OwnRows& its_rows)
    : Run(run),
      whole(of_run),
      segment(own),
      rows(its_rows),
      totals(own.totals),
      engine(engines::controlling_engine(text(facts::kEngine), summary.recording.command)) {
  for (const KnownPhase& known : kKnownPhases) {
    if (known.makes_output) busy_ms += phase(known.name).total_ms;
  }
  if (busy_ms == 0 && is_a_part) busy_ms = wall_time.total_ms;
  if (busy_ms == 0) busy_ms = summary.recording.duration_ms.value_or(kNever);
}

const PhaseTotal& Evidence::phase(const char* name) const {
  static const PhaseTotal kNone;
  const PhaseTotal* found = totals.phase(name);
  return found != nullptr ? *found : kNone;
}

double Evidence::kernels_ms(const std::function<bool(const KernelTotal&)>& counts) const {
  double ms = 0;
  for (const KernelTotal& kernel : totals.kernels) ms += counts(kernel) ? kernel.total_ms : 0;
  return ms;
}

double Evidence::fused_attention_ms(const char* phase) const {
  return kernels_ms([&](const KernelTotal& kernel) {
    return kernel.phase == phase && traits_of(kernel).is_fused_attention;
  });
}

const std::vector<const Phase*>& Evidence::own_phases() const {
  if (own_phases_) return *own_phases_;
  std::vector<const Phase*>& own = own_phases_.emplace();
  own.reserve(phases.size());
  for (const Phase* phase : phases) {
    if (phase->segment == segment.number && phase->outcome == Outcome::kFinished)
      own.push_back(phase);
  }
  return own;
}

std::optional<double> Evidence::number(const std::string& key) const {
  for (const Properties* properties : {&segment.properties, &summary.recording.properties}) {
    if (const auto found = number_of(*properties, key)) return static_cast<double>(*found);
  }
  return std::nullopt;
}

std::string Evidence::text(const std::string& key) const {
  const std::string own = text_of(segment.properties, key);
  return own.empty() ? text_of(summary.recording.properties, key) : own;
}

std::pair<double, const char*> Evidence::usable_cpus() const {
  std::pair<double, const char*> usable{
      number(facts::kCpusOfEngine).value_or(number(facts::kUsableCpus).value_or(kNever)),
      "it may use"};
  // The affinity leaves out the cores that were parked when it was read. So if that few were online
  // at some time, it shows no limit.
  for (const SensorTotal& sensor : whole.online_cpus) {
    if (sensor.min && sensor.max && usable.first >= *sensor.min)
      usable.first = std::max(usable.first, *sensor.max);
  }
  if (const double quota = number(facts::kCpuQuota).value_or(kNever) / 100; quota < usable.first)
    usable = {quota, "its cgroup's quota allows"};
  for (const SensorTotal& sensor : totals.sensors) {
    if (sensor.quantity == trace::quantities::kOnlineCpus.name && sensor.phase == kDecode &&
        sensor.mean.value_or(kNever) < usable.first - 0.5)
      usable = {*sensor.mean, "the system kept online"};
  }
  // A library may narrow the affinity after the start. Of several processes, the widest counts.
  double allowed = 0;
  for (const SensorTotal& sensor : totals.sensors) {
    if (sensor.quantity == trace::quantities::kAllowedCpus.name &&
        (sensor.phase == kDecode || sensor.phase == kPrefill))
      allowed = std::max(allowed, std::round(sensor.mean.value_or(0)));
  }
  // Threads that are pinned to a core each could have more.
  if (allowed > 0 && allowed < usable.first && allowed < threads(kDecode).value_or(0))
    usable = {allowed, "their affinity allows"};
  if (usable.first <= 0) usable.first = kNever;  // as good as unknown
  return usable;
}

const std::vector<Interval>& Evidence::times_throughout(std::span<const char* const> names) const {
  // This is many of the scheduler's time slices. A longer gap is the program doing something else,
  // or nothing.
  constexpr double kLongestGapNs = 100 * kNsPerMs;
  const auto [known, is_new] = times_throughout_.try_emplace({names.begin(), names.end()});
  std::vector<Interval>& stretches = known->second;
  if (!is_new || names.empty()) return stretches;
  ByKind<bool> is_named;
  bool goes_on = false;
  for (const Phase* each : phases) {
    const Phase& phase = *each;
    if (!phase.is_evaluation()) continue;
    const bool counts = phase.segment == segment.number && is_named.of(phase, [&] {
      return std::ranges::find(names, label_of(phase, defined)) != names.end();
    });
    if (counts && goes_on && phase.time.begin - stretches.back().end <= kLongestGapNs) {
      stretches.back().end = std::max(stretches.back().end, phase.time.end);
    } else if (counts) {
      stretches.push_back(phase.time);
    }
    goes_on = counts;
  }
  return stretches;
}

double Evidence::run_queue_ms(std::span<const char* const> names) const {
  std::set<std::string> threads;
  for (const char* name : names) {
    for (const auto& [track, time] : kernels.workers({segment.number, name}))
      threads.insert(subject_of(defined[track], defined));
  }
  double longest = 0;
  for (const SensorTotal& sensor : sensors_throughout(names)) {
    // At phase level the workers are not known, but the other threads seldom run.
    if (sensor.quantity == trace::quantities::kRunQueueDelay.name &&
        (threads.empty() || threads.contains(sensor.subject)))
      longest = std::max(longest, sensor.min.value_or(0));
  }
  return longest;
}

std::optional<double> Evidence::threads(const char* phase) const {
  return number(phase == std::string_view(kPrefill) ? facts::kBatchThreads : facts::kThreads);
}

int Evidence::fewer_threads() const {
  return static_cast<int>(std::clamp(threads(kDecode).value_or(usable_cpus().first) - 1, 0.0, 1e6));
}

double Evidence::largest_batch() const {
  return std::min(number(facts::kBatchSize).value_or(kNever),
                  number(facts::kMicroBatchSize).value_or(kNever));
}

bool Evidence::is_toy() const {
  constexpr double kLeastFlopsAToken = 2e7;
  const double flops = phase(kPrefill).roofline.flops + phase(kDecode).roofline.flops;
  return ratio(flops, phase(kPrefill).evaluated_tokens + phase(kDecode).evaluated_tokens) <
         kLeastFlopsAToken;
}

std::vector<Evidence::Multiplication> Evidence::multiplications() const {
  std::vector<Multiplication> all;
  for (const char* name : {kDecode, kMixed, kPrefill}) {
    const Bucket bucket{segment.number, name};
    for (auto entry = sums.lower_bound({bucket, {}});
         entry != sums.end() && entry->first.first == bucket; ++entry) {
      const trace::Kernel& kernel = defined[entry->first.second];
      const std::optional<engines::OpCost> cost = engines::cost_of(kernel, 0, defined);
      if (cost && cost->weight_bytes > 0 && entry->second.roofline.is_known() &&
          defined[kernel.device] == kHost)
        all.push_back({name, &entry->second, *cost, defined[kernel.backend] == "BLAS"});
    }
  }
  return all;
}

double Evidence::share_of_cores(const char* phase) const {
  return summary.limits
             ? std::clamp(ratio(threads(phase).value_or(kNever), summary.limits->cores), 1e-3, 1.0)
             : 1;
}

}  // namespace lmprof::analysis::findings
