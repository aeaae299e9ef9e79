// Carries the readings of a device's sensors through a pipe, from a process that may read them to a
// recorder that may not. On Android the first is the shell user's, and the second an app's.
//
// Both ends are the same program, and share CLOCK_MONOTONIC. Each line holds fields between tabs.
// `text`, `number` and `ability` lines give the survey, and `ready` ends it. Then each round has
// `sample` and `dropped` lines, and a `round` line with its time.
#pragma once

#include <map>
#include <optional>

#include "posix/descriptor.h"
#include "sensors/battery_gauge.h"
#include "sensors/survey.h"

namespace lmprof::sensors {

// Polls the device's sensors and writes to the descriptor, until its reader is gone. Call it before
// any thread is started, since it blocks signals.
void send_readings(int output);

class Receiver {
 public:
  explicit Receiver(posix::Descriptor input) : input_(std::move(input)) {}

  // Gives what the sender found, without any sensors to poll. If the sender has ended or says
  // nothing for some seconds, there is no value, and nothing more is received.
  std::optional<Survey> await_survey();
  // Gives the samples that came since the last call. It never waits.
  Samples take_samples();
  // Waits some seconds at most for the readings up to now, and closes the pipe.
  void finish();

  // The names of the sensors that were dropped, by the cause.
  const std::map<std::string, std::vector<std::string>>& dropped() const { return dropped_; }
  // After `finish`: the time of the sender's last round, if it did not last to the end.
  std::optional<std::uint64_t> broke_off_ns() const { return broke_off_ns_; }

 private:
  struct Battery {
    BatteryGauge gauge;
    double voltage = 0;
  };

  // Reads once from the pipe, if anything comes in that time.
  void receive(std::chrono::nanoseconds patience);
  void receive_until(const std::function<bool()>& is_done);
  void take_line(const std::vector<std::string>& fields);
  void take_sample(Sample sample);

  posix::Descriptor input_;
  std::string unfinished_line_;
  Survey survey_;
  bool is_ready_ = false;
  Samples samples_;
  std::map<std::string, Battery> batteries_;
  std::map<std::string, std::uint64_t> latest_of_rail_;
  std::uint64_t latest_round_ns_ = 0;
  std::map<std::string, std::vector<std::string>> dropped_;
  std::optional<std::uint64_t> broke_off_ns_;
};

}  // namespace lmprof::sensors
