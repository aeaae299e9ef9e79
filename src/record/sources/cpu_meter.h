// Measures the CPU time of the recorded processes and of the recorder, for overhead_limit.h.
#pragma once

#include <map>
#include <optional>
#include <utility>

#include "abi/clock.h"
#include "record/common/process_tree.h"
#include "record/sources/overhead_limit.h"

namespace lmprof::record {

class CpuMeter {
 public:
  void watch(int pid) { processes_.try_emplace(pid, cpu_time_of(pid)); }

  // What was used since the last call.
  OverheadLimit::Usage read() {
    OverheadLimit::Usage usage{
        .seconds = advance(wall_ns_, abi::monotonic_ns()),
        .recorder_seconds = advance(own_ns_, abi::clock_ns(CLOCK_PROCESS_CPUTIME_ID))};
    for (auto& [pid, last_ns] : processes_) {
      const std::optional<std::uint64_t> ns = cpu_time_of(pid);
      if (ns && last_ns && *ns >= *last_ns) usage.engine_seconds += advance(*last_ns, *ns);
      last_ns = ns;
    }
    std::erase_if(processes_, [](const auto& entry) { return !entry.second; });
    return usage;
  }

 private:
  static double advance(std::uint64_t& last_ns, std::uint64_t ns) {
    return static_cast<double>(ns - std::exchange(last_ns, ns)) / 1e9;
  }

  std::uint64_t wall_ns_ = abi::monotonic_ns();
  std::uint64_t own_ns_ = abi::clock_ns(CLOCK_PROCESS_CPUTIME_ID);
  std::map<int, std::optional<std::uint64_t>> processes_;
};

}  // namespace lmprof::record
