// Starts and stops the panel of `record --live`, the server of `--metrics` and the sender of
// `--otlp`.
#pragma once

#include "live/metrics_server.h"
#include "live/span_sender.h"
#include "live/view.h"

namespace lmprof::live {

struct WatchRequest {
  std::filesystem::path trace;
  std::filesystem::path device_processes;  // as Processes takes it
  std::optional<report::Options> view;     // the panel's style, if a panel is wanted
  std::optional<std::string> metrics_address;
  std::optional<std::string> collector_url;
  std::filesystem::path installation;  // the folder that holds lmprof's bin and lib
};

class Watchers {
 public:
  // Sets up what can fail before the command starts, and throws std::runtime_error if it does.
  explicit Watchers(const WatchRequest& request);

  // Call it in the process that will start the command.
  void attach() const;
  // Call it once the command runs.
  void start();
  // Call it once the command has ended.
  void stop();
  // Call it once the trace is whole. Sends the last spans, and gives what to tell the user of them.
  std::vector<std::string> finish();

 private:
  std::filesystem::path trace_;
  std::filesystem::path device_processes_;
  std::optional<ino_t> earlier_trace_;
  std::optional<View> view_;
  std::optional<MetricsServer> metrics_;
  std::optional<SpanSender> spans_;
  bool has_started_ = false;
};

}  // namespace lmprof::live
