// Detects that a process was stopped, frozen or suspended, by polling its CPU time and its state.
#include "record/sources/pause_watch.h"

#include <algorithm>
#include <string>
#include <utility>

#include "abi/clock.h"
#include "record/common/process_tree.h"
#include "sensors/files.h"
#include "sensors/sensor.h"

namespace lmprof::record {
namespace {

constexpr std::uint64_t kLookPeriodNs = std::chrono::nanoseconds(kLongestPeriod).count();
// If a look comes this late, the recorder itself was stopped, as by Ctrl-Z. No load delays it for
// so long.
constexpr std::uint64_t kOwnStopNs = 900'000'000;
constexpr std::int64_t kShortestSleepNs = 1'000'000'000;

std::int64_t time_asleep_ns() { return static_cast<std::int64_t>(sensors::suspended_ns()); }

// Whether the process is stopped by a signal or a debugger, or frozen with its cgroup.
bool is_held(int pid) {
  const sensors::Path folder = folder_of_process(pid);
  const std::string stat = sensors::text_or_empty(folder / "stat");
  // The state follows the name, which may hold any character.
  const std::string after_name = stat.substr(stat.rfind(')') + 1);
  if (after_name.starts_with(" T") || after_name.starts_with(" t")) return true;
  const std::string waits_in = sensors::text_or_empty(folder / "wchan");
  return waits_in.starts_with("do_freezer_trap") || waits_in.starts_with("__refrigerator");
}

}  // namespace

PauseWatch::PauseWatch(std::uint64_t origin_ns, trace::Writer& writer)
    : origin_ns_(origin_ns), writer_(&writer), asleep_ns_(time_asleep_ns()) {}

bool PauseWatch::look_at(int pid, Process& process, std::uint64_t now_ns, bool has_slept) {
  const std::optional<std::uint64_t> cpu_ns = cpu_time_of(pid);
  const std::optional<std::uint64_t> before = std::exchange(process.cpu_ns, cpu_ns);
  // A process under strace is stopped often, but makes progress. So its CPU time must have stood
  // still too.
  if (cpu_ns && cpu_ns == before && is_held(pid)) {
    process.pause = {pid, process.pause ? process.pause->begin_ns : last_look_ns_, now_ns};
    return true;
  }
  const std::uint64_t since_ns = now_ns - last_look_ns_;
  const std::uint64_t period_ns = std::chrono::nanoseconds(longest_period()).count();
  const bool stopped_with_recorder =
      since_ns >= period_ns + kOwnStopNs && cpu_ns && before && *cpu_ns - *before < since_ns / 2;
  if (process.pause) {
    writer_->write(*std::exchange(process.pause, std::nullopt));
  } else if (stopped_with_recorder) {
    writer_->write(trace::Pause{pid, last_look_ns_ + period_ns, now_ns - kLookPeriodNs});
  } else if (has_slept) {
    writer_->write(trace::Pause{pid, last_look_ns_, now_ns});
  }
  return cpu_ns.has_value();
}

std::chrono::milliseconds PauseWatch::write_round() {
  const std::uint64_t now_ns = abi::monotonic_ns() - origin_ns_;
  // Skips rounds that come in quick succession. A process's CPU time advances in steps, so over a
  // short time it may seem to stand still.
  const bool has_pause = std::ranges::any_of(
      processes_, [](const auto& entry) { return entry.second.pause.has_value(); });
  if (now_ns - last_look_ns_ < kLookPeriodNs / 2 && !has_pause) return longest_period();
  const std::int64_t asleep_ns = time_asleep_ns();
  const bool has_slept = asleep_ns - std::exchange(asleep_ns_, asleep_ns) > kShortestSleepNs;
  for (auto entry = processes_.begin(); entry != processes_.end();) {
    entry = look_at(entry->first, entry->second, now_ns, has_slept) ? std::next(entry)
                                                                    : processes_.erase(entry);
  }
  last_look_ns_ = now_ns;
  return longest_period();
}

}  // namespace lmprof::record
