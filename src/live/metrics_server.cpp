// Spawns lmprof-http, and reads its URL or error.
#include "live/metrics_server.h"

#include <iostream>
#include <stdexcept>

#include "live/http/protocol.h"

namespace lmprof::live {

MetricsServer::MetricsServer(const std::filesystem::path& installation, const std::string& address,
                             const std::filesystem::path& trace,
                             const std::filesystem::path& device_processes)
    : program_(installation, {"lmprof-http", http::kServeMetrics, address, trace, device_processes},
               "--metrics") {
  const std::string answer = program_.first_line();
  if (!answer.starts_with(http::kUrlStart)) throw std::runtime_error(answer);
  std::cerr << "lmprof: metrics at " << answer << '\n';
}

}  // namespace lmprof::live
