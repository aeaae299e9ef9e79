// Reads a trace as it grows. It keeps sums, and forgets phases and tokens once they are counted.
#pragma once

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
  void count_settled_phases();

  trace::Reader reader_;
  RecentPhases phases_{reader_};
  TokenStream tokens_{reader_.definitions()};
  LatestReadings readings_{reader_};
  std::uint64_t lost_before_the_file_ = 0;
  Status status_;
};

}  // namespace lmprof::live
