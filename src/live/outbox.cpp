// Posts the waiting spans in batches, with pauses that double after each failure.
#include "live/outbox.h"

#include <algorithm>
#include <random>
#include <utility>

namespace lmprof::live {

Outbox::~Outbox() {
  close({});
  thread_.join();
}

// A collector may word each refusal differently.
void Outbox::count_undelivered(std::uint64_t spans, const std::string& why) {
  constexpr std::size_t kMaxReasons = 8;
  if (spans == 0) return;
  const bool has_room = tally_.undelivered.size() < kMaxReasons || tally_.undelivered.contains(why);
  tally_.undelivered[has_room ? why : "there were further reasons."] += spans;
}

void Outbox::add(exporters::OtlpBody body) {
  const Lock lock(lock_);
  waiting_bytes_ += body.bytes.size();
  waiting_.push_back(std::move(body));
  for (; waiting_bytes_ > options_.max_bytes; waiting_.pop_front()) {
    waiting_bytes_ -= waiting_.front().bytes.size();
    count_undelivered(waiting_.front().spans,
                      "too many were waiting, since " +
                          (last_failure_.empty() ? "the collector is slow." : last_failure_));
  }
  changed_.notify_all();
}

// Protobuf messages that follow one another read as one, with the items of all.
exporters::OtlpBody Outbox::take_batch() {
  constexpr std::size_t kFullBytes = 256 << 10;
  exporters::OtlpBody batch;
  for (; !waiting_.empty() && batch.bytes.size() < kFullBytes; waiting_.pop_front()) {
    batch.bytes += waiting_.front().bytes;
    batch.spans += waiting_.front().spans;
  }
  waiting_bytes_ -= batch.bytes.size();
  return batch;
}

// False if there is no time left for another try. The start of closing cuts a pause short, but not
// one that the collector has asked for.
bool Outbox::pause_after(const Receipt& receipt, int tries, Lock& lock) {
  constexpr int kMaxDoublings = 6;
  std::random_device random;
  const double jitter = std::uniform_real_distribution(0.8, 1.2)(random);
  const auto pause = std::chrono::duration_cast<Clock::duration>(
      options_.first_pause * (1 << std::min(tries - 1, kMaxDoublings)) * jitter);
  const Clock::time_point began = Clock::now();
  const bool was_closing = deadline_.has_value();
  if (!was_closing) {
    changed_.wait_until(lock, began + std::max<Clock::duration>(pause, receipt.retry_after),
                        [&] { return deadline_.has_value(); });
  }
  if (!deadline_) return true;
  const Clock::time_point next =
      began +
      std::max<Clock::duration>(was_closing ? pause : Clock::duration(), receipt.retry_after);
  return next < *deadline_ && !changed_.wait_until(lock, next, [&] { return has_given_up_; });
}

void Outbox::deliver(const exporters::OtlpBody& batch, Lock& lock) {
  using enum Receipt::Kind;
  // Each of these tries may leave the collector with another copy.
  constexpr int kMostUnanswered = 3;
  for (int tries = 1, unanswered = 0;; ++tries) {
    const bool is_closing = deadline_.has_value();
    lock.unlock();
    const Receipt receipt = options_.post(batch.bytes);
    if (!receipt.why.empty() && !std::exchange(has_failed_, true) && !is_closing)
      options_.on_first_failure(receipt.why);
    lock.lock();
    if (has_given_up_) return;
    last_failure_ = receipt.why;
    if (receipt.kind == kTaken || receipt.kind == kRefused ||
        (receipt.kind == kUnanswered && ++unanswered == kMostUnanswered)) {
      const std::uint64_t lost =
          receipt.kind == kTaken ? std::min(receipt.rejected, batch.spans) : batch.spans;
      count_undelivered(lost, receipt.why);
      tally_.delivered += batch.spans - lost;
      spans_under_way_ = 0;
      return;
    }
    if ((is_closing && receipt.kind == kUnreachable) || !pause_after(receipt, tries, lock)) {
      has_given_up_ = true;
      return;
    }
  }
}

void Outbox::run() {
  for (Lock lock(lock_);; changed_.notify_all()) {
    changed_.wait(lock, [&] { return has_given_up_ || !waiting_.empty(); });
    if (has_given_up_) return;
    const exporters::OtlpBody batch = take_batch();
    spans_under_way_ = batch.spans;
    deliver(batch, lock);
  }
}

Outbox::Tally Outbox::close(std::chrono::milliseconds patience) {
  Lock lock(lock_);
  deadline_ = Clock::now() + patience;
  changed_.notify_all();
  changed_.wait_for(lock, patience,
                    [&] { return has_given_up_ || (waiting_.empty() && spans_under_way_ == 0); });
  has_given_up_ = true;
  changed_.notify_all();
  std::uint64_t left = std::exchange(spans_under_way_, 0);
  for (const exporters::OtlpBody& body : std::exchange(waiting_, {})) left += body.spans;
  count_undelivered(left, last_failure_.empty()
                              ? "the collector had not answered by the end. It may still get some."
                              : last_failure_);
  return tally_;
}

}  // namespace lmprof::live
