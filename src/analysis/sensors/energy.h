// The device's power over time, from its own power rails or from an external meter, and the energy
// that it used in any interval.
#pragma once

#include <functional>

#include "analysis/sensors/sensor_totals.h"

namespace lmprof::analysis {

struct MeterLog {
  std::string name;
  std::vector<std::pair<double, double>>
      watts;  // by nanoseconds since the recording began, in order
};

// Where power comes from. If neither is set, the rails are chosen by the ranks that the recorder
// gave them.
struct PowerChoice {
  std::optional<std::string> rail;
  std::function<MeterLog(const RecordingFacts&)> read_meter;
};

class PowerCurve {
 public:
  // Throws std::runtime_error if the chosen rail or meter log can't be used.
  PowerCurve(const SensorTotals& sensors, const RecordingFacts& recording,
             const PowerChoice& choice);

  // No value unless all of the interval was measured.
  std::optional<double> joules(Interval interval) const;
  // No value if no power was measured.
  std::optional<Energy> describe(const RecordingFacts& recording) const;
  // Why no energy is known. Empty unless there are rails and none could be used.
  const std::string& why_none() const { return why_none_; }

 private:
  struct Rail {
    std::string name;
    Series watts;
    std::optional<Series> joules;  // only if the rail is an energy counter
    double step_ns;
    std::vector<Interval> unmeasured;
  };

  void add_rail(std::string name, const Series& series, bool counts_joules);
  void choose_by_rank(const SensorTotals& sensors, const Properties& properties);
  std::optional<double> idle_watts(Interval when) const;

  std::vector<Rail> rails_;
  std::string why_none_;
};

}  // namespace lmprof::analysis
