// lmprof-http, the server behind `record --metrics`: follows a growing trace and serves its figures
// to Prometheus. No other program of lmprof needs cpp-httplib. protocol.h says how it is run.
#include <httplib.h>
#include <poll.h>

#include <iostream>
#include <mutex>
#include <thread>

#include "live/follower.h"
#include "live/http/listener.h"
#include "live/http/protocol.h"
#include "live/metrics_text.h"
#include "report/wording.h"

namespace lmprof::live::http {
namespace {

class Server : httplib::Server {
 public:
  explicit Server(int listening) {
    svr_sock_ = listening;
    new_task_queue = [] { return new httplib::ThreadPool(4); };
    // No keep-alive: cpp-httplib polls an open connection, which takes CPU time from the engine.
    set_keep_alive_max_count(1);
    set_payload_max_length(0);
    Get("/(metrics)?", [this](const httplib::Request&, httplib::Response& response) {
      const std::lock_guard guard(lock_);
      response.set_content(metrics_text(status_), kMetricsContentType);
    });
    std::thread([this] { listen_after_bind(); }).detach();
  }

  void publish(const Status& status) {
    const std::lock_guard guard(lock_);
    status_ = status;
  }

 private:
  std::mutex lock_;
  Status status_;
};

void answer(const std::string& text) {
  const std::string line = report::printable(text) + '\n';
  send(STDIN_FILENO, line.data(), line.size(), MSG_NOSIGNAL);
}

// Ends with _exit, because destroying the server would wait for its slowest client.
[[noreturn]] void serve_metrics(const Listener& listener, const std::filesystem::path& trace,
                                const std::filesystem::path& device_processes) {
  Server server(listener.socket.get());
  try {
    if (!posix::await_byte(STDIN_FILENO)) _exit(0);
    Follower follower(trace, device_processes);
    pollfd lmprof{STDIN_FILENO, POLLIN, 0};
    while (poll(&lmprof, 1, static_cast<int>(kFollowingPeriod.count())) <= 0)
      server.publish(follower.catch_up());
  } catch (const std::exception& error) {
    std::cerr << "lmprof: --metrics has stopped. " << error.what() << '\n';
  }
  _exit(0);
}

int run(const std::vector<std::string>& words) {
  if (words.size() != 5 || words[1] != kServeMetrics) {
    std::cerr << "lmprof: this program is run by `lmprof record --metrics`.\n";
    return 2;
  }
  Listener listener;
  try {
    listener = listen_on(words[2]);
  } catch (const std::exception& error) {
    answer("--metrics " + words[2] + ": " + error.what());
    return 1;
  }
  setsid();  // Ctrl-C must not end the server, since the command may take a while to stop
  answer(kUrlStart + listener.address + "/metrics");
  serve_metrics(listener, words[3], words[4]);
}

}  // namespace
}  // namespace lmprof::live::http

// NOLINTNEXTLINE(bugprone-exception-escape): lmprof reports an early end.
int main(int argc, char** argv) { return lmprof::live::http::run({argv, argv + argc}); }
