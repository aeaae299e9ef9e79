// `record --metrics`: runs lmprof-http for as long as this lives.
#pragma once

#include <filesystem>
#include <string>

#include "posix/descriptor.h"

namespace lmprof::live {

class MetricsServer {
 public:
  // Returns once it listens, and has said where. Throws std::runtime_error if it can't.
  MetricsServer(const std::filesystem::path& installation, const std::string& address,
                const std::filesystem::path& trace);
  ~MetricsServer() { stop(); }

  // Until now, the trace's path may name an earlier one.
  void start_following() const { posix::send_byte(channel_.ours.get()); }

 private:
  void stop();

  posix::Channel channel_;
  pid_t pid_ = 0;
};

}  // namespace lmprof::live
