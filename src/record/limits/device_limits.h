// Puts the device's memory bandwidth and peak arithmetic into the trace, for the roofline. They are
// measured once, after a recording and while no other one runs, and are then kept in the user's
// cache.
#pragma once

#include <filesystem>

#include "posix/descriptor.h"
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

 private:
  std::filesystem::path file() const;

  trace::Writer* writer_;
  std::filesystem::path folder_;
  posix::Descriptor lock_;
  bool is_written_ = false;
};

}  // namespace lmprof::record
