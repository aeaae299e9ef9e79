// Keeps a copy on this machine of a trace that is growing on a device, for --live and --metrics.
// The copy is only for watching: the trace that the user gets is fetched at the end.
#pragma once

#include <atomic>
#include <fstream>
#include <thread>

#include "targets/device_run.h"

namespace lmprof::targets {

struct MirrorFiles {
  std::filesystem::path trace;
  // One line, which is replaced again and again: a number that counts up, and then the ids of the
  // device's processes.
  std::filesystem::path processes;
};

class TraceMirror {
 public:
  // The copy is a trace without events at once, even if the device's is not there yet.
  TraceMirror(const DeviceRun& run, MirrorFiles files);
  TraceMirror(const TraceMirror&) = delete;
  TraceMirror& operator=(const TraceMirror&) = delete;
  ~TraceMirror();

 private:
  void add_to_trace(std::string_view piece);
  void add_to_listing(std::string_view piece);

  MirrorFiles files_;
  std::ofstream trace_;
  MarkedOutput output_;
  std::size_t header_bytes_left_;
  std::string listing_;
  std::uint64_t listings_ = 0;
  std::atomic<bool> is_ending_ = false;
  std::thread thread_;
};

}  // namespace lmprof::targets
