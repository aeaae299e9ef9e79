// The recorder of liblmprof.a. It drains the rings into a trace on a thread inside the recorded
// program. It can be started and stopped several times, with a new file each time.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "embedded/private_session.h"
#include "record/output/output_file.h"
#include "record/sources/drain.h"

namespace lmprof::embedded {

// Not thread-safe: callers hold a lock. `start` and `stop` throw record::Failure.
class Recorder {
 public:
  bool is_recording() const { return file_ != nullptr; }
  void start(const std::string& path);
  void stop();

 private:
  void begin_file(const record::OutputFile& file);
  void start_thread();
  void drain_until_stopped();

  record::ProbeClock clock_;
  std::optional<PrivateSession> session_;
  std::optional<trace::Writer> writer_;
  std::optional<record::Drain> drain_;
  std::unique_ptr<record::OutputFile> file_;
  std::string path_;
  std::string drain_failure_;

  std::thread thread_;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool should_stop_ = false;
};

}  // namespace lmprof::embedded
