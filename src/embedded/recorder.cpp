// Starts and stops a program's recording of itself, and runs the thread that drains its rings.
#include "embedded/recorder.h"

#include <csignal>
#include <cstring>

#include "probe/runtime/marked_phases.h"
#include "probe/runtime/system.h"
#include "record/common/failure.h"
#include "record/output/trace_start.h"

namespace lmprof::embedded {

void Recorder::begin_file(const record::OutputFile& file) {
  if (drain_) {
    // Discards the events that came between the two recordings. The writer has no file now, so
    // draining them writes nothing.
    drain_->finish();
    writer_->flush();
    writer_->start_file(file.descriptor());
  } else {
    writer_.emplace(file.descriptor(), trace::Codec::kNone);
  }
  clock_ = record::ProbeClock();
  if (!session_) session_.emplace(clock_);
  record::write_trace_start(*writer_, {probe::program_name()}, "kernel", clock_);
  if (drain_) {
    writer_->write(clock_.snapshot());
  } else {
    drain_.emplace(*session_, clock_, *writer_);
  }
}

// Starts the thread with all signals blocked, so that it gets none of the program's, and no SIGXFSZ
// when the file reaches its limit.
void Recorder::start_thread() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const std::unique_ptr<sigset_t, void (*)(sigset_t*)> restore(
      &before, [](sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); });
  should_stop_ = false;
  drain_failure_.clear();
  thread_ = std::thread([this] { drain_until_stopped(); });
}

void Recorder::start(const std::string& path) {
  auto file = std::make_unique<record::OutputFile>(path, "Give lmprof_start another path.");
  try {
    begin_file(*file);
    if (const std::error_code error = file->publish()) throw std::system_error(error);
    start_thread();
  } catch (const std::system_error& error) {
    if (writer_) writer_->end_file();
    throw record::Failure("can't record to " + path + ": " + error.code().message() +
                          ". Free some space, or give lmprof_start another path.");
  }
  file_ = std::move(file);
  path_ = path;
  probe::begin_marker_epoch();
  session_->header().level = abi::Level::kKernel;
}

void Recorder::drain_until_stopped() {
  try {
    // The first round comes early, since a loop full of markers can fill a ring within the usual
    // period.
    std::chrono::milliseconds period(5);
    std::unique_lock lock(mutex_);
    while (!wake_.wait_for(lock, period, [this] { return should_stop_; })) {
      lock.unlock();
      period = drain_->round();
      lock.lock();
    }
    lock.unlock();
    const std::uint64_t end_ns = abi::monotonic_ns() - clock_.origin_ns();
    drain_->finish();
    writer_->flush();
    writer_->write(trace::RecordingEnd{end_ns});
    writer_->flush();
  } catch (const std::exception& error) {
    drain_failure_ = error.what();
  }
}

void Recorder::stop() {
  session_->header().level = abi::Level::kOff;
  {
    const std::lock_guard lock(mutex_);
    should_stop_ = true;
  }
  wake_.notify_one();
  thread_.join();
  if (writer_->unwritten_events() > 0 && drain_failure_.empty())
    drain_failure_ = std::strerror(writer_->write_error());
  writer_->end_file();
  file_.reset();
  if (!drain_failure_.empty())
    throw record::Failure("part of the trace " + path_ +
                          " could not be written: " + drain_failure_ + ".");
}

}  // namespace lmprof::embedded
