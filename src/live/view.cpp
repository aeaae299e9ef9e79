// The thread behind `record --live`: relays the command's output, repaints the panel, and handles
// resizes and job control.
#include "live/view.h"

#include <poll.h>

#include <cstdlib>

#include "live/panel.h"

namespace lmprof::live {
namespace {

constexpr Size kSmallest{2 * kPanelRows, 40};

// Shared with the signal handler.
std::atomic<int> wake_socket = -1;
std::atomic<bool> is_asked_to_suspend = false;
std::atomic<bool> was_resized = false;

void note_signal(int signal) {
  const int saved_errno = errno;
  if (signal == SIGWINCH) was_resized = true;
  if (signal != SIGWINCH) is_asked_to_suspend = signal == SIGTSTP;
  posix::send_byte(wake_socket);
  errno = saved_errno;
}

bool is_in_foreground() {
  const pid_t group = tcgetpgrp(STDERR_FILENO);
  return group < 0 || group == getpgrp();
}

}  // namespace

bool can_show_view() {
  const char* variable = std::getenv("TERM");
  const std::string_view terminal = variable != nullptr ? variable : "";
  return isatty(STDERR_FILENO) != 0 && !terminal.empty() && terminal != "dumb";
}

void View::start(const std::optional<std::filesystem::path>& trace,
                 const std::filesystem::path& device_processes) {
  try {
    if (trace) follower_.emplace(*trace, device_processes);
  } catch (const std::exception& error) {
    give_up(error);
  }
  thread_ = std::thread([this] { run(); });
}

View::~View() {
  if (!thread_.joinable()) return;
  is_ending_ = true;
  posix::send_byte(wake_.theirs.get());
  thread_.join();
}

void View::run() {
  wake_socket = wake_.theirs.get();
  struct sigaction action {};
  action.sa_handler = note_signal;
  action.sa_flags = SA_RESTART;
  for (std::size_t index = 0; index < kSignals.size(); ++index) {
    sigaction(kSignals[index], nullptr, &previous_actions_[index]);
    if (previous_actions_[index].sa_handler != SIG_IGN)
      sigaction(kSignals[index], &action, nullptr);
  }

  for (Clock::time_point due = Clock::now(); !is_ending_;) {
    if (is_asked_to_suspend) suspend();
    fit_to_terminal();
    output_.pass_on();
    if (Clock::now() >= due) {
      follow();
      due = Clock::now() + kFollowingPeriod;
    }
    std::array<pollfd, 2> sources = {
        {{wake_.ours.get(), POLLIN, 0}, {output_.readable(), POLLIN, 0}}};
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(due - Clock::now()).count();
    poll(sources.data(), sources.size(), std::max(0, static_cast<int>(left)));
    if (sources[0].revents != 0) posix::await_byte(wake_.ours.get());
    // The command's output may clear the screen.
    if (sources[1].revents != 0) painted_.clear();
  }

  hide();
  for (std::size_t index = 0; index < kSignals.size(); ++index)
    sigaction(kSignals[index], &previous_actions_[index], nullptr);
}

void View::follow() {
  if (!follower_) return;
  try {
    status_ = follower_->catch_up();
    paint();
  } catch (const std::exception& error) {
    give_up(error);
  }
}

// Removes the panel for good. The command's output is still passed on.
void View::give_up(const std::exception& error) {
  follower_.reset();
  hide();
  write_to_terminal(std::string("lmprof: --live has stopped. ") + error.what() + '\n');
}

void View::fit_to_terminal() {
  const Size size = terminal_size();
  const bool fits = size.rows >= kSmallest.rows && size.columns >= kSmallest.columns;
  const bool is_wanted = follower_ && fits && is_in_foreground();
  // A terminal forgets its scrolling region at a resize, even one that ends at the same size.
  const bool is_resized = was_resized.exchange(false);
  if (!is_wanted) hide();
  if (is_wanted && (is_resized || shown_at_ != size)) {
    reserve_rows(kPanelRows, size);
    shown_at_ = size;
    painted_.clear();
    paint();
  }
  // The command may have read its size before the pseudo-terminal was resized, so it is told again.
  if (output_.resize({size.rows - (shown_at_ ? kPanelRows : 0), size.columns}) && is_resized)
    kill(0, SIGWINCH);
}

void View::paint() {
  if (!shown_at_) return;
  std::vector<std::string> lines =
      panel_lines(status_, static_cast<std::size_t>(shown_at_->columns), style_);
  if (lines != painted_) paint_reserved_rows(lines);
  painted_ = std::move(lines);
}

void View::hide() {
  if (std::exchange(shown_at_, std::nullopt)) release_rows();
}

// Handles Ctrl-Z. The shell gets the terminal back when lmprof stops, so the panel is erased first.
void View::suspend() {
  output_.pass_on();
  hide();
  const struct sigaction by_default {};
  struct sigaction own {};
  sigaction(SIGTSTP, &by_default, &own);
  if (is_asked_to_suspend.exchange(false)) raise(SIGTSTP);
  sigaction(SIGTSTP, &own, nullptr);
}

}  // namespace lmprof::live
