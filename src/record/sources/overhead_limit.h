// Holds a recording to --max-overhead, by sharing that out among stack samples, ops and the
// recorder.
//
// Samples get a tenth, through their rate. The recorder's own CPU time counts once the engine has
// been seen to use every core, since each moment of it then holds up a thread that the others wait
// for. It is brought down to two fifths by slowing the sources. Ops get the rest, but at most half,
// because their cost is only estimated (see probe/runtime/steps.h).
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace lmprof::record {

// Overheads are shares of the engine's time.
class OverheadLimit {
 public:
  // `cpus` is the number that the engine may use.
  OverheadLimit(double overhead, int cpus) : overhead_(overhead), cpus_(cpus) {}

  // Chooses how often to sample stacks. Throws Failure if the rate that was asked for costs too
  // much.
  int choose_sample_rate(std::optional<int> asked_for, int usual);

  // The time since the last call, and the CPU time that was used in it.
  struct Usage {
    double seconds = 0;
    double engine_seconds = 0;
    double recorder_seconds = 0;
  };
  void add(const Usage& usage);

  double for_ops() const;
  // For EventSource::slow_down.
  double slowdown() const { return slowdown_; }
  // What the reader of the trace should know.
  std::vector<std::string> notes() const;

 private:
  double cost_of_samples(int rate) const;
  void adjust(double own_share, double seconds);
  void set_slowdown(double wanted);

  double overhead_;
  int cpus_;
  double for_samples_ = 0;
  double own_share_ = 0;
  bool shares_cores_ = false;
  Usage unjudged_;
  double slowdown_ = 1;
  double largest_slowdown_ = 1;
  Usage at_slowest_;
};

}  // namespace lmprof::record
