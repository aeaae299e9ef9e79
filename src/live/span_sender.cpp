// Spawns lmprof-otlp, gives it the URL, and collects its last words.
#include "live/span_sender.h"

#include <algorithm>
#include <stdexcept>

#include "live/otlp/protocol.h"

namespace lmprof::live {

SpanSender::SpanSender(const std::filesystem::path& installation, const std::string& url,
                       const std::filesystem::path& trace,
                       const std::filesystem::path& device_processes)
    : program_(installation, {otlp::kProgram, trace, device_processes}, "--otlp") {
  std::string line = url;
  std::ranges::replace(line, '\n', ' ');  // which no URL has either
  line += '\n';
  send(program_.socket(), line.data(), line.size(), MSG_NOSIGNAL);
  if (const std::string error = program_.first_line(); !error.empty())
    throw std::runtime_error("--otlp: " + error);
}

std::vector<std::string> SpanSender::finish() const {
  posix::send_byte(program_.socket());
  std::vector<std::string> lines;
  while (std::optional<std::string> line = read_line(program_.socket())) lines.push_back(*line);
  if (lines.empty()) {
    lines.emplace_back(
        "the sender was killed, so an unknown number of spans were not delivered. `export --to "
        "otlp` has them all.");
  }
  return lines;
}

}  // namespace lmprof::live
