// The last value of each sensor that is worth watching.
#pragma once

#include "live/status.h"
#include "trace/reader.h"

namespace lmprof::live {

class LatestReadings {
 public:
  explicit LatestReadings(const trace::Reader& reader) : reader_(&reader) {}

  void add(const trace::Counter& counter);
  // A rail that counts energy also gives its power. Of memory, only the largest process's is given.
  std::vector<Reading> list();

 private:
  struct Sensor {
    Reading reading;
    Clock::time_point read_at;
    // Of an energy counter: the start of the step that is being measured, and the step before's.
    double step_ns = 0;
    double step_joules = 0;
    std::optional<double> watts;
  };

  const trace::Reader* reader_;
  std::map<std::pair<trace::TrackId, trace::StringId>, Sensor> sensors_;
};

}  // namespace lmprof::live
