// Draws the progress line: in place on a terminal, and elsewhere as a new line at most every 15 s.
#include "experiment/harness/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <iostream>
#include <utility>

#include "report/text_table.h"
#include "report/wording.h"

namespace lmprof::harness {
namespace {

// Returns nullopt unless standard error is a terminal that can redraw a line.
std::optional<std::size_t> terminal_width() {
  const char* kind = std::getenv("TERM");
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 ||
      (kind != nullptr && kind == std::string("dumb")))
    return std::nullopt;
  return size.ws_col >= 10 ? size.ws_col : 80;
}

}  // namespace

std::string duration_text(double seconds) {
  const long whole = std::lround(seconds);
  if (whole < 100) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

void Progress::begin(const std::string& stage, std::size_t steps, std::optional<double> most_s) {
  const std::lock_guard guard(lock_);
  stage_ = stage;
  steps_ = steps;
  most_s_ = most_s;
  done_ = timed_ = 0;
  begun_ = Clock::now();
  last_line_ = {};
}

void Progress::expect(std::size_t steps_left) {
  const std::lock_guard guard(lock_);
  steps_ = done_ + steps_left;
}

void Progress::advance(bool was_done_before) {
  const std::lock_guard guard(lock_);
  ++done_;
  if (!was_done_before) ++timed_;
}

std::string Progress::status() const {
  const double spent = std::chrono::duration<double>(Clock::now() - begun_).count();
  std::string text = fmt::format("{} {}", stage_, done_ + 1);
  if (most_s_)
    return text + ", at most " + duration_text(std::max(0.0, *most_s_ - spent)) + " left";
  const std::size_t steps = std::max(steps_, done_ + 1);
  text += fmt::format(" of {}", steps);
  if (timed_ == 0) return text;
  const double left = spent / static_cast<double>(timed_) * static_cast<double>(steps - done_);
  return text + ", about " + duration_text(left) + " left";
}

void Progress::show(const std::string& activity) {
  constexpr std::chrono::seconds kBetweenLines{15};
  const std::lock_guard guard(lock_);
  const std::string line = report::printable(report::join({status(), activity}, ": "));
  if (const std::optional<std::size_t> width = terminal_width()) {
    std::cerr << '\r' + report::shortened(line, *width - 1) + "\x1b[K";
    is_drawn_ = true;
  } else if (last_line_ == Clock::time_point() || Clock::now() - last_line_ >= kBetweenLines) {
    std::cerr << line + '\n';
    last_line_ = Clock::now();
  }
}

void Progress::say(const std::string& line) {
  const std::lock_guard guard(lock_);
  clear();
  std::cerr << report::printable(line) + '\n';
}

void Progress::clear() {
  const std::lock_guard guard(lock_);
  if (std::exchange(is_drawn_, false)) std::cerr << "\r\x1b[K";
}

}  // namespace lmprof::harness
