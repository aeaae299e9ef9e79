// Does the recorder's work on a thread of the program's own, for one file after another.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "embedded/private_session.h"
#include "record/drain.h"
#include "record/output_file.h"

namespace lmprof::embedded {

// Its callers take turns. Both calls throw record::Failure.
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
