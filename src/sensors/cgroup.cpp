// Reads the CPU quota of the recorder's cgroup, as in a container, and the time for which that
// quota throttled the command.
#include <sstream>

#include "facts/facts.h"
#include "sensors/survey.h"

namespace lmprof::sensors {
namespace {

// The group's quota, as a number of CPUs. No value if it has no limit.
std::optional<double> quota_of(const Path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::istringstream(text_or_empty(group / "cpu.max")) >> quota >> period)) {
    quota = number_in(group / "cpu.cfs_quota_us").value_or(0);
    period = number_in(group / "cpu.cfs_period_us").value_or(0);
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

// The process's groups and all above them, in versions 1 and 2. Any of them may set the limit.
std::vector<Path> groups_of(const Path& root, int pid) {
  std::vector<Path> groups;
  std::istringstream lines(
      text_or_empty(root / "proc" / (pid != 0 ? std::to_string(pid) : "self") / "cgroup"));
  for (std::string number, controllers, path; std::getline(lines, number, ':') &&
                                              std::getline(lines, controllers, ':') &&
                                              std::getline(lines, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    groups.push_back(root / "sys/fs/cgroup" / controllers);
    for (const Path& part : Path(path).relative_path()) groups.push_back(groups.back() / part);
  }
  return groups;
}

}  // namespace

void find_cgroup(Survey& survey) {
  std::optional<double> smallest;
  Path statistics;
  for (const Path& group : groups_of(survey.root, survey.pid)) {
    const std::optional<double> quota = quota_of(group);
    if (!quota || (smallest && *smallest < *quota)) continue;
    smallest = quota;
    statistics = group / "cpu.stat";
  }
  if (!smallest) return survey.can("CPU quota", "there is none");
  const auto percent = static_cast<std::int64_t>(*smallest * 100);
  survey.properties[facts::kCpuQuota] = percent;
  survey.can("CPU quota", std::to_string(percent) + "% of a core");
  survey.sensors.push_back({"cgroup throttling", kFastPeriod, [statistics](Samples& samples) {
                              const std::string text = read_text(statistics);
                              const double ms =
                                  field_of(text, "throttled_usec ").value_or(0) / 1e3 +
                                  field_of(text, "throttled_time ").value_or(0) / 1e6;
                              samples.push_back({"cgroup", trace::quantities::kThrottledTime, ms});
                            }});
}

}  // namespace lmprof::sensors
