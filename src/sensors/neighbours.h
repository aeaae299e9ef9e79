// What else the command's CPUs did: how long they were idle, and which other programs used them.
#pragma once

#include <bitset>
#include <map>
#include <set>

#include "sensors/files.h"
#include "sensors/sensor.h"

namespace lmprof::sensors {

using Cpus = std::bitset<1024>;

class Neighbours {
 public:
  explicit Neighbours(Path proc) : proc_(std::move(proc)) {}

  // `queued_ms` is how long the threads of the `own` processes waited for a core since the last
  // call. Going through all processes is costly, so that is done only while they wait.
  void read(const std::set<int>& own, double queued_ms, Samples& samples);

 private:
  void read_idle_time(Samples& samples) const;
  void read_programs(const std::set<int>& own, const Cpus& cpus, Samples& samples);

  Path proc_;
  Cpus cpus_;  // that the command may use
  std::uint64_t read_at_ns_ = 0;
  std::uint64_t idle_read_at_ns_ = 0;
  std::uint64_t searched_at_ns_ = 0;
  std::uint64_t search_period_ns_ = 0;
  std::map<int, double> cpu_ms_;             // of each process, at the last search
  std::map<std::string, double> totals_ms_;  // by program
};

}  // namespace lmprof::sensors
