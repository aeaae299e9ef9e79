// Holds spans until a collector has taken them. A thread of its own posts them, and tries again
// where OTLP allows that, so adding never waits. It counts the spans that don't arrive.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "export/otlp.h"
#include "live/status.h"

namespace lmprof::live {

// What came of one post.
struct Receipt {
  enum class Kind {
    kTaken,
    kRefused,
    kTryLater,
    kUnreachable,
    kUnanswered,  // the collector may have got it all the same
  };

  Kind kind = Kind::kTaken;
  std::string why;             // completes "3 spans were not delivered: "
  std::uint64_t rejected = 0;  // of a post that was taken
  std::chrono::seconds retry_after{0};
};

class Outbox {
 public:
  struct Options {
    std::function<Receipt(const std::string& body)> post;
    std::function<void(const std::string& why)> on_first_failure;
    std::size_t max_bytes = 16 << 20;  // beyond this, the oldest spans are dropped
    std::chrono::milliseconds first_pause{500};
  };
  struct Tally {
    std::uint64_t delivered = 0;
    std::map<std::string, std::uint64_t> undelivered;  // by reason
  };

  explicit Outbox(Options options) : options_(std::move(options)) {}
  // Waits for a post that is under way.
  ~Outbox();

  void add(exporters::OtlpBody body);
  // Waits at most so long for the rest to be posted, and then posts no more.
  Tally close(std::chrono::milliseconds patience);

 private:
  using Lock = std::unique_lock<std::mutex>;

  void run();
  exporters::OtlpBody take_batch();
  void deliver(const exporters::OtlpBody& batch, Lock& lock);
  bool pause_after(const Receipt& receipt, int tries, Lock& lock);
  void count_undelivered(std::uint64_t spans, const std::string& why);

  Options options_;
  std::mutex lock_;
  std::condition_variable changed_;
  std::deque<exporters::OtlpBody> waiting_;
  std::size_t waiting_bytes_ = 0;
  std::uint64_t spans_under_way_ = 0;
  std::string last_failure_;  // empty after a success
  bool has_failed_ = false;
  std::optional<Clock::time_point> deadline_;  // set by `close`
  bool has_given_up_ = false;
  Tally tally_;
  std::thread thread_{&Outbox::run, this};
};

}  // namespace lmprof::live
