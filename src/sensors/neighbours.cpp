// Reads idle time from /proc/stat, and other programs' CPU time from their own files there.
#include "sensors/neighbours.h"

#include <sched.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "sensors/proc_stat.h"

namespace lmprof::sensors {
namespace {

uid_t owner_of(const Path& folder) {
  struct stat status {};
  return stat(folder.c_str(), &status) == 0 ? status.st_uid : getuid();
}

// The name of its binary, and not of its script, which may tell who runs it. Root could name other
// users' programs, which don't belong in this user's trace.
std::string program_of(const Path& folder, const ProcStat& status, uid_t user) {
  if (status.is_kernels()) return "the kernel";
  std::error_code error;
  const Path binary = std::filesystem::read_symlink(folder / "exe", error);
  return error || owner_of(folder) != user ? "another user's program" : binary.filename().string();
}

// Empty if the process is gone.
Cpus cpus_of(int pid) {
  cpu_set_t set{};
  Cpus cpus;
  if (sched_getaffinity(pid, sizeof(set), &set) != 0) return cpus;
  for (std::size_t cpu = 0; cpu < cpus.size(); ++cpu) cpus[cpu] = CPU_ISSET(cpu, &set);
  return cpus;
}

}  // namespace

void Neighbours::read_idle_time(Samples& samples) const {
  std::istringstream lines(text_or_empty(proc_ / "stat"));
  std::optional<double> ticks;
  for (std::string line; std::getline(lines, line) && line.starts_with("cpu");) {
    std::istringstream fields(line.substr(3));
    std::size_t cpu = 0;
    double busy = 0;
    double idle = 0;
    if (line[3] != ' ' && fields >> cpu >> busy >> busy >> busy >> idle && cpu < cpus_.size() &&
        cpus_[cpu])
      ticks = ticks.value_or(0) + idle;
  }
  if (ticks)
    samples.push_back({"usable CPUs", trace::quantities::kIdleTime, *ticks * ms_per_clock_tick()});
}

void Neighbours::read_programs(const std::set<int>& own, const Cpus& cpus, Samples& samples) {
  constexpr std::uint64_t kShortestPeriodNs = 150'000'000;
  constexpr std::size_t kMaxPrograms = 64;
  const std::uint64_t cpu_before_ns = thread_cpu_ns();
  const std::uint64_t since_ns = std::exchange(searched_at_ns_, abi::monotonic_ns());
  // After a long break, nothing says when in it the time was used.
  const bool follows = searched_at_ns_ - since_ns < 3 * search_period_ns_;
  const std::map<int, double> before = std::exchange(cpu_ms_, {});
  const uid_t user = owner_of(proc_ / std::to_string(*own.rbegin()));
  std::map<std::string, double> used_ms;
  for (const Path& folder : entries(proc_)) {
    const int pid = std::atoi(folder.filename().c_str());
    if (pid <= 0 || own.contains(pid) || pid == getpid()) continue;
    const ProcStat status(folder / "stat");
    if (!status.is_whole()) continue;
    const auto known = before.find(pid);
    const double ms =
        (cpu_ms_[pid] = status.cpu_ms()) - (known != before.end() ? known->second : 0);
    if (follows && ms > 0 && (cpus_of(pid) & cpus).any())
      used_ms[program_of(folder, status, user)] += ms;
  }
  for (const auto& [program, ms] : used_ms) {
    const bool is_slight = 10 * ms * 1e6 < static_cast<double>(searched_at_ns_ - since_ns);
    if (is_slight || (totals_ms_.size() >= kMaxPrograms && !totals_ms_.contains(program))) continue;
    double& total_ms = totals_ms_[program];
    samples.push_back({program, trace::quantities::kCompetingTime, total_ms, 0, 0, since_ns + 1});
    samples.push_back(
        {program, trace::quantities::kCompetingTime, total_ms += ms, 0, 0, searched_at_ns_});
  }
  // It may take a hundredth of one core.
  search_period_ns_ = std::max(kShortestPeriodNs, 100 * (thread_cpu_ns() - cpu_before_ns));
}

void Neighbours::read(const std::set<int>& own, double queued_ms, Samples& samples) {
  const std::uint64_t now_ns = abi::monotonic_ns();
  const auto elapsed_ms = static_cast<double>(now_ns - std::exchange(read_at_ns_, now_ns)) / 1e6;
  const bool reads_idle = std::chrono::nanoseconds(now_ns - idle_read_at_ns_) >= kSlowPeriod / 2;
  const bool searches =
      10 * queued_ms >= elapsed_ms && now_ns - searched_at_ns_ >= search_period_ns_;
  if (own.empty() || (!reads_idle && !searches)) return;
  const Cpus cpus = cpus_of(*own.rbegin());
  // A sum over other CPUs would make the counter jump, so it ends if they change.
  if (cpus_.none()) cpus_ = cpus;
  if (reads_idle) idle_read_at_ns_ = now_ns;
  if (reads_idle && cpus == cpus_) read_idle_time(samples);
  if (searches) read_programs(own, cpus, samples);
}

}  // namespace lmprof::sensors
