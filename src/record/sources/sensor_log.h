// The source of events for sensors. It has them polled in the background, and writes their samples
// to the trace as counters.
#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "record/common/probe_clock.h"
#include "record/sources/source.h"
#include "sensors/poller.h"
#include "sensors/processes.h"
#include "sensors/stream.h"
#include "trace/writer.h"

namespace lmprof::record {

class SensorLog : public EventSource {
 public:
  // Finds the device's sensors, starts to poll them, and writes what it learnt about the device.
  // With `receives`, the device's readings come from standard input (see sensors/stream.h), and
  // only those of processes are polled here.
  // `running` is a process that was there before, or 0. What it did until now is left out.
  SensorLog(const ProbeClock& clock, trace::Writer& writer, bool receives, int running);

  bool measures_power() const { return measures_power_; }
  // Opens the hardware counters. Call it just before the command is started, on the thread that
  // starts it.
  void count_for_next_program();
  void write(const sensors::Sample& sample);

  std::chrono::milliseconds write_round() override;
  void watch(int pid) override { processes_->add(pid); }
  // Reads each sensor for the last time.
  void command_ended() override;
  void slow_down(double factor) override {
    EventSource::slow_down(factor);
    poller_.slow_down(factor);
  }

 private:
  struct Series {
    trace::Counter last;
    bool is_written = false;
  };

  sensors::Survey receive_survey();
  void start(sensors::Survey survey);
  void close_silent_series();
  void note(const std::string& text);
  void note_dropped(const std::map<std::string, std::vector<std::string>>& names_by_cause);

  const ProbeClock* clock_;
  trace::Writer* writer_;
  std::shared_ptr<sensors::ProcessList> processes_ = std::make_shared<sensors::ProcessList>();
  sensors::Poller poller_;
  std::optional<sensors::Receiver> receiver_;
  bool has_past_;
  bool measures_power_ = false;
  std::map<std::pair<std::string, std::string_view>, Series> series_;
};

}  // namespace lmprof::record
