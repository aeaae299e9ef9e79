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

  // Starts on steps of about one length. The time left is at most `most_s`.
  void begin(const std::string& stage, std::size_t steps, std::optional<double> most_s = {});
  void expect(std::size_t steps_left);
  void show(const std::string& activity);
  // A step that an earlier start had done says nothing about the time that the others take.
  void advance(bool was_done_before = false);

  // A line that stays.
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
