// Reads a trace as it grows. It keeps sums, and forgets phases and tokens once they are counted.
#pragma once

#include "analysis/classifier/classifier.h"
#include "analysis/phases/probe_cost.h"
#include "live/latest_readings.h"
#include "live/recent_phases.h"
#include "live/token_stream.h"

namespace lmprof::live {

// The trace gets a chunk every 600 ms.
inline constexpr std::chrono::milliseconds kFollowingPeriod{500};

class Follower {
 public:
  // Throws as trace::Reader does.
  explicit Follower(const std::filesystem::path& trace) : reader_(trace) {}

  const Status& catch_up();

 private:
  void add(const trace::Property& property);
  void read_on();
  bool has_gone_quiet();
  void count_settled_phases();

  trace::Reader reader_;
  analysis::Classifier classifier_{reader_};
  std::optional<analysis::Classifier::Awaited> awaited_;
  Clock::time_point awaited_since_;
  analysis::ProbeCost probe_cost_;
  RecentPhases phases_{reader_};
  TokenStream tokens_{reader_.definitions()};
  LatestReadings readings_{reader_};
  std::uint64_t lost_before_the_file_ = 0;
  Status status_;
};

}  // namespace lmprof::live
