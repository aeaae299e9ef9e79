#include "live/metrics_server.h"

#include <spawn.h>
#include <sys/wait.h>

#include <cstring>
#include <iostream>
#include <stdexcept>

#include "live/http/protocol.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): macOS declares it nowhere

namespace lmprof::live {
namespace {

std::string read_line(int socket) {
  std::string line;
  for (char byte = 0; read(socket, &byte, 1) == 1 && byte != '\n';) line += byte;
  return line;
}

}  // namespace

MetricsServer::MetricsServer(const std::filesystem::path& installation, const std::string& address,
                             const std::filesystem::path& trace) {
  std::array<std::string, 4> words = {installation / LMPROF_HOST_DIR / "lmprof-http",
                                      http::kServeMetrics, address, trace};
  const std::array<char*, 5> arguments = {words[0].data(), words[1].data(), words[2].data(),
                                          words[3].data()};
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, channel_.theirs.get(), STDIN_FILENO);
  const int error = posix_spawn(&pid_, arguments[0], &files, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  channel_.theirs = {};
  if (error != 0) {
    throw std::runtime_error("--metrics can't run " + words[0] + ": " + std::strerror(error) +
                             ". Install lmprof again, with its lib folder beside its bin folder.");
  }

  const std::string answer = read_line(channel_.ours.get());
  if (answer.starts_with(http::kUrlStart)) {
    std::cerr << "lmprof: metrics at " << answer << '\n';
    return;
  }
  stop();
  throw std::runtime_error(!answer.empty() ? answer
                                           : "--metrics: " + words[0] +
                                                 " ended at its start. Install the cpp-httplib "
                                                 "library that it was built with.");
}

// Waits, so that the port is free when lmprof has ended.
void MetricsServer::stop() {
  channel_.ours = {};
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace lmprof::live
