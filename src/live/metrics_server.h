// `record --metrics`: runs lmprof-http for as long as a MetricsServer exists.
#pragma once

#include "live/host_program.h"

namespace lmprof::live {

class MetricsServer {
 public:
  // Returns once the server listens, and prints its URL. Throws std::runtime_error if it can't.
  MetricsServer(const std::filesystem::path& installation, const std::string& address,
                const std::filesystem::path& trace, const std::filesystem::path& device_processes);

  // Tells the server to open the trace. Before the command runs, that path may hold an old trace.
  void start_following() const { posix::send_byte(program_.socket()); }

 private:
  HostProgram program_;
};

}  // namespace lmprof::live
