// Tells the user, on standard error, how far a long experiment has come. Any thread may call it.
#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <string>

namespace lmprof::harness {

// Such as "45 s", "3 min 20 s" or "2 h 5 min".
std::string duration_text(double seconds);

class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  // Starts a stage whose steps take about equally long. With `most_s`, the time left counts down
  // from that limit and is not estimated from the steps.
  void begin(const std::string& stage, std::size_t steps, std::optional<double> most_s = {});
  void expect(std::size_t steps_left);
  void show(const std::string& activity);
  // Counts a finished step. One that was restored from a journal is left out of the time estimate.
  void advance(bool was_done_before = false);

  // Prints a line that the progress line does not overwrite.
  void say(const std::string& line);
  void clear();

 private:
  using Clock = std::chrono::steady_clock;

  std::string status() const;

  std::recursive_mutex lock_;
  std::string stage_;
  std::size_t done_ = 0;
  std::size_t timed_ = 0;
  std::size_t steps_ = 0;
  std::optional<double> most_s_;
  Clock::time_point begun_;
  Clock::time_point last_line_;
  bool is_drawn_ = false;
};

}  // namespace lmprof::harness
