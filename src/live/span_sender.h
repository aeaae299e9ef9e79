// `record --otlp`: runs lmprof-otlp for as long as a SpanSender exists.
#pragma once

#include "live/host_program.h"

namespace lmprof::live {

class SpanSender {
 public:
  // Throws std::runtime_error if the URL or one of OpenTelemetry's variables can't be used.
  SpanSender(const std::filesystem::path& installation, const std::string& url,
             const std::filesystem::path& trace, const std::filesystem::path& device_processes);

  // Tells the sender to open the trace. Before the command runs, that path may hold an old trace.
  void start_following() const { posix::send_byte(program_.socket()); }
  // For a trace that is whole. Waits for the last spans, and gives the lines that tell the user
  // what came of all.
  std::vector<std::string> finish() const;

 private:
  HostProgram program_;
};

}  // namespace lmprof::live
