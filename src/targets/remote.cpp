// Runs the recorder on each device from a thread of its own, passes Ctrl-C on, and fetches the
// traces.
#include "targets/remote.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <future>
#include <list>
#include <map>
#include <utility>

#include "targets/android_app.h"
#include "targets/fetch.h"
#include "targets/interrupts.h"

namespace lmprof::targets {
namespace {

constexpr std::chrono::milliseconds kInterruptCheckPeriod{50};

// Prints output line by line, with the device's label in front of each.
class LabelledLines {
 public:
  LabelledLines(std::string label, std::FILE* stream) : label_(std::move(label)), stream_(stream) {}
  LabelledLines(const LabelledLines&) = delete;
  LabelledLines& operator=(const LabelledLines&) = delete;
  ~LabelledLines() {
    if (!line_.empty()) add("\n");
  }

  void add(std::string_view text) {
    for (const char character : text) {
      line_ += character;
      if (character != '\n') continue;
      line_.insert(0, "[" + label_ + "] ");
      std::fwrite(line_.data(), 1, line_.size(), stream_);
      std::fflush(stream_);
      line_.clear();
    }
  }

 private:
  std::string label_;
  std::FILE* stream_;
  std::string line_;
};

class Recording {
 public:
  Recording(const std::string& url, const RecordRequest& request, const std::string& argv0)
      : request_(&request),
        argv0_(argv0),
        device_(
            url,
            request.pid ? fmt::format("/proc/{}/exe", *request.pid) : program_of(request.command),
            argv0),
        there_(device_.target(), unique_name()),
        run{url, device_.target().label(), request.output} {
    if (request.app) app_.emplace(device_, *request.app);
    std::replace_if(
        run.label.begin(), run.label.end(),
        [](char character) { return character == ':' || character == '/'; }, '-');
  }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() {
    if (is_prepared_ && is_running_) there_.remove();
  }

  void prepare() {
    settle_earlier_runs();
    const Finished done = there_.create(app_ ? app_->package() : "");
    if (done.exit_code != 0) device_.fail("make a folder for the trace", done);
    is_prepared_ = true;
  }

  void record(bool is_alone, const std::optional<RemoteWatch>& watch) {
    {
      LabelledLines output(run.label, stdout);
      LabelledLines errors(run.label, stderr);
      const Streams labelled{.output = [&](std::string_view text) { output.add(text); },
                             .errors = [&](std::string_view text) { errors.add(text); }};
      Streams streams =
          is_alone ? Streams{.input = request_->command.empty() ? "/dev/null" : ""} : labelled;
      std::optional<TraceMirror> mirror;
      if (watch) {
        mirror.emplace(there_, watch->mirror);
        streams.before_exec = watch->hooks.before_exec;
        watch->hooks.command_started();
      }
      run_program(there_.recording_shell(record_script()), streams);
      if (watch) watch->hooks.recorder_ended();
    }
    is_running_ = false;
    run.outcome = fetch_trace(there_, {run.url, run.trace, argv0_});
  }

  // Sends SIGINT to the recorder. False if it has not started yet, so that this must be tried
  // again.
  bool interrupt() const { return !is_running_ || there_.interrupt(); }
  void save_detail() const { there_.save_detail(); }

 private:
  // Reminds the user of the runs that were never fetched. An app has room for one recording, so an
  // earlier one of the same app is ended.
  void settle_earlier_runs() const {
    for (const DeviceRun& earlier : DeviceRun::all_on(device_.target())) {
      const RunState state = earlier.state();
      const bool is_in_the_way = app_ && state.app == app_->package();
      if (!state.exists || (state.is_running && !is_in_the_way)) continue;
      if (state.is_running) earlier.end();
      fmt::print(stderr, "lmprof: an earlier recording is still on {}. {}\n", run.url,
                 how_to_fetch(earlier, {run.url, {}, argv0_}));
    }
  }

  std::string record_script() const {
    if (app_) return app_->record_script(*request_, there_);
    const std::string folder = device_.own_folder() + "/runs/" + there_.name();
    std::vector<std::string> flags = recorder_flags(*request_);
    flags.insert(flags.end(), {"--output", folder + "/trace", "--pid-file", folder + "/pid"});
    return device_.recorder_line(device_.libraries(), flags, request_->command);
  }

  const RecordRequest* request_;
  std::string argv0_;
  Device device_;
  DeviceRun there_;
  std::optional<AndroidApp> app_;
  bool is_prepared_ = false;
  std::atomic<bool> is_running_ = true;

 public:
  RemoteRun run;
};

void name_traces(std::list<Recording>& recordings) {
  std::map<std::string, int> counts;
  for (Recording& recording : recordings) {
    RemoteRun& run = recording.run;
    if (const int count = ++counts[run.label]; count > 1) run.label += "-" + std::to_string(count);
    if (recordings.size() > 1)
      run.trace.replace_filename(run.trace.stem().string() + "-" + run.label +
                                 run.trace.extension().string());
    check_output(run.trace);
  }
}

// Blocks SIGINT and SIGTERM until it is destroyed. ssh and adb inherit them as blocked, so Ctrl-C
// can't cut them off.
class HeldInterrupts {
 public:
  HeldInterrupts() {
    sigemptyset(&held_);
    for (const int signal : {SIGINT, SIGTERM}) sigaddset(&held_, signal);
    pthread_sigmask(SIG_BLOCK, &held_, &before_);
  }
  HeldInterrupts(const HeldInterrupts&) = delete;
  HeldInterrupts& operator=(const HeldInterrupts&) = delete;
  ~HeldInterrupts() {
    while (take()) {
    }
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

  // Consumes a pending SIGINT or SIGTERM. False if there is none.
  bool take() const {
    sigset_t pending;
    sigpending(&pending);
    int signal = 0;
    return (sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1) &&
           sigwait(&held_, &signal) == 0;
  }

 private:
  sigset_t held_{};
  sigset_t before_{};
};

}  // namespace

std::vector<RemoteRun> record_remotely(const std::vector<std::string>& urls,
                                       const RecordRequest& request, const std::string& argv0,
                                       const std::optional<RemoteWatch>& watch) {
  if (urls.size() == 1) check_output(request.output);
  // The devices are connected one after the other, since each may ask for a password.
  std::list<Recording> recordings;
  for (const std::string& url : urls) recordings.emplace_back(url, request, argv0);
  name_traces(recordings);

  const HeldInterrupts interrupts;
  for (Recording& recording : recordings) recording.prepare();
  if (request.app && !request.duration_s)
    fmt::print(stderr, "Recording {}. Press Ctrl-C to stop.\n", *request.app);
  std::list<std::future<void>> threads;
  for (Recording& recording : recordings)
    threads.push_back(std::async(std::launch::async, &Recording::record, &recording,
                                 urls.size() == 1, std::cref(watch)));
  std::list<const Recording*> to_interrupt;
  bool was_interrupted = false;
  for (std::future<void>& thread : threads) {
    while (thread.wait_for(kInterruptCheckPeriod) != std::future_status::ready) {
      if (interrupts.take()) {
        if (!std::exchange(was_interrupted, true) && !request.command.empty())
          fmt::print(stderr, "lmprof: stopping. Press Ctrl-C again to kill the command.\n");
        to_interrupt.clear();
        for (const Recording& recording : recordings) to_interrupt.push_back(&recording);
      }
      if (take_request_to_save()) std::ranges::for_each(recordings, &Recording::save_detail);
      to_interrupt.remove_if([](const Recording* recording) { return recording->interrupt(); });
    }
    thread.get();
  }
  std::vector<RemoteRun> runs(recordings.size());
  std::transform(recordings.begin(), recordings.end(), runs.begin(),
                 [](const Recording& recording) { return recording.run; });
  return runs;
}

RemoteRun fetch_left_run(const std::string& url, const std::string& name,
                         const std::filesystem::path& trace, const std::string& argv0) {
  check_output(trace);
  // This takes no Device, which would copy a build to storage that may be full.
  const std::unique_ptr<Target> target = Target::open(url);
  const DeviceRun run(*target, name);
  const RunState state = run.state();
  if (state.failure) throw_unreachable(*target, url, *state.failure);
  if (!state.exists)
    throw std::runtime_error(url + " has no run " + name + ". It may have been fetched already.");

  const HeldInterrupts interrupts;
  if (state.is_running && !state.app.empty()) {
    run.end();
  } else if (state.is_running) {
    fmt::print(stderr, "lmprof: waiting for the command to end. Press Ctrl-C to stop it.\n");
    const std::future<void> end = std::async(std::launch::async, &DeviceRun::await_end, &run);
    while (end.wait_for(kInterruptCheckPeriod) != std::future_status::ready) {
      if (interrupts.take()) run.interrupt();
    }
  }
  const bool has_trace = fetch_trace(run, {url, trace, argv0}).started;
  return {url, target->label(), trace, {has_trace, has_trace ? 0 : kOwnFailure}};
}

}  // namespace lmprof::targets
