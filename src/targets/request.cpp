// Turns a request into the recorder's flags, and finds lmprof's libraries from its own path.
#include "targets/request.h"

#include <cmath>
#include <cstdlib>
#include <sstream>

#include "abi/protocol.h"

namespace lmprof::targets {
namespace {

namespace fs = std::filesystem;

fs::path own_executable(const std::string& argv0) {
  std::error_code error;
  if (fs::path path = fs::canonical("/proc/self/exe", error); !error) return path;
  if (argv0.find('/') != std::string::npos) return fs::canonical(argv0, error);
  const char* search_path = std::getenv("PATH");
  std::istringstream folders(search_path != nullptr ? search_path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (fs::path path = fs::canonical(fs::path(folder) / argv0, error); !error) return path;
  }
  return {};
}

}  // namespace

std::vector<std::string> recorder_flags(const RecordRequest& request) {
  std::vector<std::string> flags = {"--protocol", abi::kRecorderProtocol, "--level", request.level};
  if (request.sample_rate)
    flags.insert(flags.end(), {"--sample-rate", std::to_string(*request.sample_rate)});
  if (request.max_overhead_percent) {
    flags.insert(flags.end(), {"--max-overhead-ppm",
                               std::to_string(std::llround(*request.max_overhead_percent * 1e4))});
  }
  if (request.allocations) flags.insert(flags.end(), {"--allocations", "on"});
  for (const std::string& rule : request.phase_markers)
    flags.insert(flags.end(), {"--phase-marker", rule});
  if (request.pid) flags.insert(flags.end(), {"--pid", std::to_string(*request.pid)});
  if (request.emit) flags.insert(flags.end(), {"--emit", *request.emit});
  for (const auto& [flag, seconds] :
       {std::pair{"--idle-ms", request.idle_s}, {"--duration-ms", request.duration_s}}) {
    if (seconds) flags.insert(flags.end(), {flag, std::to_string(std::llround(*seconds * 1000))});
  }
  const auto in_ns = [](double seconds) { return std::to_string(std::llround(seconds * 1e9)); };
  if (request.keep_s) flags.insert(flags.end(), {"--keep-ns", in_ns(*request.keep_s)});
  if (request.keep_bytes)
    flags.insert(flags.end(), {"--keep-bytes", std::to_string(*request.keep_bytes)});
  for (const auto& [what, seconds] : request.save_above_s)
    flags.insert(flags.end(), {"--slow-" + what + "-ns", in_ns(seconds)});
  return flags;
}

fs::path own_libraries(const std::string& argv0) {
  return own_executable(argv0).parent_path().parent_path() / LMPROF_PRIVATE_DIR;
}

}  // namespace lmprof::targets
