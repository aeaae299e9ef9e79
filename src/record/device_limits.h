// The device's memory bandwidth and peak arithmetic, for the roofline. They are measured once,
// after a recording and while no other runs, and kept in the user's cache.
#pragma once

#include <filesystem>

#include "record/file_descriptor.h"
#include "trace/writer.h"

namespace lmprof::record {

class DeviceLimits {
 public:
  // Waits for a measurement that is under way, and keeps others from starting one.
  DeviceLimits(trace::Writer& writer, const std::filesystem::path& libraries);

  void write_known();
  // Takes a second or two. On a busy machine it gives up, and a later recording tries again.
  void measure_if_unknown();

 private:
  std::filesystem::path file() const;

  trace::Writer* writer_;
  std::filesystem::path folder_;
  FileDescriptor lock_;
  bool is_written_ = false;
};

}  // namespace lmprof::record
