// `record --metrics`: runs lmprof-http for as long as a MetricsServer exists.
#pragma once

#include <filesystem>
#include <string>

#include "posix/descriptor.h"

namespace lmprof::live {

class MetricsServer {
 public:
  // Returns once the server listens, and prints its URL. Throws std::runtime_error if it can't.
  MetricsServer(const std::filesystem::path& installation, const std::string& address,
                const std::filesystem::path& trace, const std::filesystem::path& device_processes);
  ~MetricsServer() { stop(); }

  // Tells the server to open the trace. Before the command runs, that path may hold an old trace.
  void start_following() const { posix::send_byte(channel_.ours.get()); }

 private:
  void stop();

  posix::Channel channel_;
  pid_t pid_ = 0;
};

}  // namespace lmprof::live
