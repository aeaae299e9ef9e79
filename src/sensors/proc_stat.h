// Reads the "stat" file of a process or a thread in /proc.
#pragma once

#include <unistd.h>

#include <iterator>
#include <sstream>

#include "sensors/files.h"
#include "sensors/sensor.h"

namespace lmprof::sensors {

inline double ms_per_clock_tick() { return 1000 / static_cast<double>(sysconf(_SC_CLK_TCK)); }

// The fields are numbered as in proc(5). The second is a name in parentheses that may hold any
// character, so parsing starts after it.
class ProcStat {
 public:
  explicit ProcStat(const Path& file) {
    const std::string text = text_or_empty(file);
    const std::size_t close = text.rfind(')');
    if (close == std::string::npos) return;
    std::istringstream rest(text.substr(close + 1));
    fields_.assign(std::istream_iterator<std::string>(rest), {});
  }

  // The others need this to be true.
  bool is_whole() const { return fields_.size() + 2 >= kCoreField; }
  int parent() const { return static_cast<int>(field(4)); }
  double minor_faults() const { return field(10); }
  double major_faults() const { return field(12); }
  double cpu_ms() const { return (field(14) + field(15)) * ms_per_clock_tick(); }
  double system_ms() const { return field(15) * ms_per_clock_tick(); }
  bool is_kernels() const { return field(23) == 0; }  // it has no address space
  double core() const { return field(kCoreField); }
  std::uint64_t started_ns() const {
    return monotonic_from_boot_time(
        static_cast<std::uint64_t>(field(22) * ms_per_clock_tick() * 1e6));
  }

 private:
  static constexpr std::size_t kCoreField = 39;
  double field(std::size_t number) const {
    return std::strtod(fields_[number - 3].c_str(), nullptr);
  }

  std::vector<std::string> fields_;
};

}  // namespace lmprof::sensors
