// Puts the device's memory bandwidth and peak arithmetic, and its GPUs' bandwidth, into the trace,
// for the roofline. They are measured once, after a recording and while no other one runs, and are
// then kept in the user's cache.
#pragma once

#include <chrono>
#include <filesystem>
#include <vector>

#include "posix/descriptor.h"
#include "record/limits/gpu_trials.h"
#include "trace/writer.h"

namespace lmprof::record {

class DeviceLimits {
 public:
  // Waits for another recorder's measurement to end. No other recorder starts to measure until this
  // object is destroyed.
  DeviceLimits(trace::Writer& writer, const std::filesystem::path& libraries);

  // Writes the cached figures to the trace, if there are any.
  void write_known();
  // Takes a second or two. On a busy machine it gives up, and a later recording tries again.
  void measure_if_unknown();
  // Writes the figures of the GPUs that these queues belong to, if they are cached or can be
  // measured.
  void write_of_gpus(const std::vector<trace::TrackId>& queues, bool may_measure);

 private:
  std::filesystem::path file(const std::string& kind, const std::string& part) const;
  std::filesystem::path cpus_file() const;
  // False if the file has no figures.
  bool write_from(const std::filesystem::path& file, const std::string& prefix);
  // Does nothing if the file has figures, another recording runs, or the last try failed less than
  // `pause` ago.
  void measure_into(const std::filesystem::path& file, std::chrono::minutes pause,
                    const std::function<LimitFigures()>& measure);

  trace::Writer* writer_;
  std::filesystem::path libraries_;
  std::filesystem::path folder_;
  posix::Descriptor lock_;
  bool is_written_ = false;
};

}  // namespace lmprof::record
