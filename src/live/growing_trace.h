// Reads the classified events of a trace that is still being written.
#pragma once

#include "analysis/classifier/classifier.h"
#include "live/status.h"

namespace lmprof::live {

// How often to read the trace. The recorder appends to it every 600 ms.
inline constexpr std::chrono::milliseconds kFollowingPeriod{500};

class GrowingTrace {
 public:
  // Throws as trace::Reader does.
  explicit GrowingTrace(const std::filesystem::path& path) : reader_(path) {
    reader_.follow_replacements();
    reader_.forget_old_snapshots();
  }

  // No value until more has been written.
  std::optional<trace::Event> next(Clock::time_point now);
  // For a trace that has stopped growing.
  std::optional<trace::Event> next_to_the_end() { return classifier_.next(); }
  // Whether events have been read that wait for the verdict on a batch.
  bool holds_events() { return classifier_.awaited().has_value(); }
  const trace::Reader& reader() const { return reader_; }

 private:
  bool has_gone_quiet(Clock::time_point now);

  trace::Reader reader_;
  analysis::Classifier classifier_{reader_};
  std::optional<analysis::Classifier::Awaited> awaited_;
  Clock::time_point awaited_since_;
};

}  // namespace lmprof::live
