// Runs the sensors for one recording, and writes their samples to the trace.
#pragma once

#include <map>
#include <tuple>

#include "record/probe_clock.h"
#include "sensors/poller.h"
#include "sensors/processes.h"
#include "trace/writer.h"

namespace lmprof::record {

class SensorLog {
 public:
  // Starts on the device's sensors, and writes what is known of it.
  SensorLog(const ProbeClock& clock, trace::Writer& writer);

  bool measures_power() const { return measures_power_; }
  // Just before the command is started, by the thread that starts it.
  void count_for_next_program();
  void watch(int pid) { processes_->add(pid); }

  void write_new_samples();
  void write(const sensors::Sample& sample);
  void finish();

 private:
  struct Series {
    trace::Counter last;
    bool is_written = false;
  };

  void start(sensors::Survey survey);

  const ProbeClock* clock_;
  trace::Writer* writer_;
  std::shared_ptr<sensors::ProcessList> processes_ = std::make_shared<sensors::ProcessList>();
  sensors::Poller poller_;
  bool measures_power_ = false;
  std::map<std::pair<std::string, std::string_view>, Series> series_;
};

}  // namespace lmprof::record
