// Spawns lmprof-http, reads its URL or error, and stops it by closing the socket between the two.
#include "live/metrics_server.h"

#include <sys/wait.h>

#include <cstring>
#include <iostream>
#include <stdexcept>

#include "live/http/protocol.h"
#include "posix/spawn.h"

namespace lmprof::live {
namespace {

std::string read_line(int socket) {
  std::string line;
  for (char byte = 0; read(socket, &byte, 1) == 1 && byte != '\n';) line += byte;
  return line;
}

}  // namespace

MetricsServer::MetricsServer(const std::filesystem::path& installation, const std::string& address,
                             const std::filesystem::path& trace,
                             const std::filesystem::path& device_processes) {
  const std::string program = installation / LMPROF_HOST_DIR / "lmprof-http";
  const int error = posix::spawn({program, http::kServeMetrics, address, trace, device_processes},
                                 {.input = channel_.theirs.get()}, pid_);
  channel_.theirs = {};
  if (error != 0) {
    throw std::runtime_error("--metrics can't run " + program + ": " + std::strerror(error) +
                             ". Install lmprof again, with its lib folder beside its bin folder.");
  }

  const std::string answer = read_line(channel_.ours.get());
  if (answer.starts_with(http::kUrlStart)) {
    std::cerr << "lmprof: metrics at " << answer << '\n';
    return;
  }
  stop();
  throw std::runtime_error(!answer.empty() ? answer
                                           : "--metrics: " + program +
                                                 " ended at its start. Install the cpp-httplib "
                                                 "library that it was built with.");
}

// Waits for the server to exit, so that the port is free when lmprof has ended.
void MetricsServer::stop() {
  channel_.ours = {};
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace lmprof::live
