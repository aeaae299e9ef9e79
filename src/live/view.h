// `record --live`: a panel below the command's output, for as long as a View exists.
#pragma once

#include <atomic>
#include <csignal>
#include <thread>

#include "live/follower.h"
#include "live/pseudo_terminal.h"
#include "report/report.h"

namespace lmprof::live {

// Whether standard error is a terminal that can place its cursor.
bool can_show_view();

// Only one View may exist at a time, since it installs signal handlers.
class View {
 public:
  explicit View(report::Options style) : style_(std::move(style)) {}
  ~View();

  // Call it in the process that will start the command.
  void attach() const { output_.attach(); }
  // Call it once the command runs. Without a trace, the command's output is passed on and no panel
  // is shown. The arguments are the Follower's.
  void start(const std::optional<std::filesystem::path>& trace,
             const std::filesystem::path& device_processes);

 private:
  static constexpr std::array kSignals = {SIGTSTP, SIGCONT, SIGWINCH};

  void run();
  void follow();
  void give_up(const std::exception& error);
  void fit_to_terminal();
  void paint();
  void hide();
  void suspend();

  report::Options style_;
  PseudoTerminal output_;
  posix::Channel wake_;
  std::optional<Follower> follower_;
  Status status_;
  std::optional<Size> shown_at_;
  std::vector<std::string> painted_;
  std::array<struct sigaction, kSignals.size()> previous_actions_{};
  std::atomic<bool> is_ending_ = false;
  std::thread thread_;
};

}  // namespace lmprof::live
