// Polls the device's sensors for up to two seconds, and prints the highest temperature.
#include "record/doctor/temperature.h"

#include <algorithm>
#include <cstdio>
#include <thread>

#include "sensors/poller.h"
#include "sensors/survey.h"

namespace lmprof::record {

int print_temperature() {
  sensors::Poller poller;
  poller.add(sensors::survey_device().sensors);
  double hottest = 0;
  const auto take_readings = [&] {
    for (const sensors::Sample& sample : poller.take_samples()) {
      if (sample.quantity.name == trace::quantities::kTemperature.name)
        hottest = std::max(hottest, sample.value);
    }
  };
  // Android's thermal service may take a second to answer.
  for (int round = 0; round < 20 && hottest == 0; ++round) {
    std::this_thread::sleep_for(sensors::kFastPeriod);
    take_readings();
  }
  poller.finish();
  take_readings();
  if (hottest > 0) std::printf("lmprof-celsius %.1f\n", hottest);
  return 0;
}

}  // namespace lmprof::record
