// Reads sensors in the background, so that a slow one holds up neither another nor the recorder.
//
// Each sensor starts on a thread of its own. Those that prove quick move to one shared thread, so
// that all of them cost one wake-up. If a sensor stalls there, it keeps that thread, and the others
// move to a new one.
#pragma once

#include <map>
#include <memory>

#include "sensors/sensor.h"

namespace lmprof::sensors {

class Poller {
 public:
  Poller();
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;
  ~Poller();

  void add(std::vector<Sensor> sensors);
  // Gives the samples read since the last call. Call it often: it also notices stalls.
  Samples take_samples();
  // From now on, no sensor is read more often than once in `factor` times kFastPeriod. Power rails
  // are exempt, since a phase's energy would be wrong without their readings.
  void slow_down(double factor);
  // Reads each sensor once more, and waits a short time at most.
  void finish();
  // The names of the sensors that were dropped, by the cause.
  std::map<std::string, std::vector<std::string>> dropped() const;

 private:
  // Shared with the threads, which may be stuck in a read for ever.
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace lmprof::sensors
