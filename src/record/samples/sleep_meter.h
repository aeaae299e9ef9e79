// Measures how long one thread sleeps, from /proc: that is the time in which it neither runs nor
// waits for a core.
#pragma once

#include <cstdint>
#include <sstream>
#include <utility>

#include "abi/clock.h"
#include "record/common/process_tree.h"
#include "sensors/files.h"

namespace lmprof::record {

class SleepMeter {
 public:
  // If the thread is asleep now, gives its sleep since the last such answer. Otherwise gives 0. So
  // the answers add up to the true time, however rarely the thread is caught.
  std::uint64_t take_if_asleep(int tid) {
    const std::filesystem::path folder = folder_of_process(tid) / "task" / std::to_string(tid);
    const std::string stat = sensors::text_or_empty(folder / "stat");
    const char state = stat.empty() ? 'X' : stat[stat.rfind(')') + 2];
    if (state == 'R' && tid == tid_) return 0;
    std::int64_t running_ns = 0;
    std::int64_t ready_ns = 0;
    std::istringstream(sensors::text_or_empty(folder / "schedstat")) >> running_ns >> ready_ns;
    const std::int64_t total_ns =
        static_cast<std::int64_t>(abi::monotonic_ns()) - running_ns - ready_ns;
    const std::int64_t slept_ns = total_ns - std::exchange(total_ns_, total_ns);
    // Being stopped is no sleep, so the count starts anew after it.
    const bool is_stopped = state != 'R' && state != 'S' && state != 'D';
    const bool is_same = std::exchange(tid_, is_stopped ? 0 : tid) == tid;
    return is_same && !is_stopped && running_ns > 0 && slept_ns > 0 ? slept_ns : 0;
  }

 private:
  int tid_ = 0;
  std::int64_t total_ns_ = 0;  // only its differences mean anything
};

}  // namespace lmprof::record
