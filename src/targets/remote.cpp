// Runs the recorder on each device from a thread of its own, passes Ctrl-C on, and fetches the
// traces.
#include "targets/remote.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <fstream>
#include <future>
#include <list>
#include <map>
#include <utility>

#include "targets/android_app.h"
#include "trace/reader.h"

namespace lmprof::targets {
namespace {

namespace fs = std::filesystem;

// The script around a recording. If the connection drops, the command runs on, and the rest of its
// output goes to files.
constexpr char kKeepRunning[] =
    "trap '' HUP; umask_was=$(umask); umask 077; mkdir -p {run} && umask $umask_was && cd "
    "{working} || exit; "
    "{{ {{ {record}; echo $? > {run}/status; }} 2>&1 >&3 3>&- | {{ cat || cat > {run}/stderr; }} "
    ">&2; }} 3>&1 | {{ cat || cat > {run}/stdout; }}";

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

fs::path partial_path(const fs::path& trace) {
  const fs::path file = trace::resolve_symlinks(trace);
  return file.parent_path() /
         ("." + file.filename().string() + "." + std::to_string(getpid()) + ".part");
}

void check_output(const fs::path& trace) {
  std::error_code error;
  std::string cause;
  if (fs::exists(trace, error) &&
      (!fs::is_regular_file(trace, error) ||
       (fs::file_size(trace, error) != 0 && !trace::looks_like_trace(trace)))) {
    cause = "it exists and is not a trace";
  } else if (!std::ofstream(partial_path(trace))) {
    cause = std::strerror(errno);
  }
  fs::remove(partial_path(trace), error);
  if (!cause.empty())
    throw std::runtime_error("can't write the trace to " + trace.string() + ": " + cause +
                             ". Choose another path with -o.");
}

class Recording {
 public:
  Recording(const std::string& url, const RecordRequest& request, const std::string& argv0)
      : request_(&request),
        device_(url, program_of(request.command), argv0),
        folder_(device_.own_folder() + "/runs/" + unique_name()),
        run{url, device_.target().label(), request.output} {
    if (request.app) app_.emplace(device_, *request.app);
    std::replace_if(
        run.label.begin(), run.label.end(),
        [](char character) { return character == ':' || character == '/'; }, '-');
  }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  void record(bool is_alone) {
    const std::string script = fmt::format(kKeepRunning, fmt::arg("run", shell_word(folder_)),
                                           fmt::arg("working", device_.target().working_folder()),
                                           fmt::arg("record", record_script()));
    {
      LabelledLines output(run.label, stdout);
      LabelledLines errors(run.label, stderr);
      const Streams labelled{.output = [&](std::string_view text) { output.add(text); },
                             .errors = [&](std::string_view text) { errors.add(text); }};
      run_program(device_.target().shell(script),
                  is_alone ? Streams{.input = app_ ? "/dev/null" : ""} : labelled);
    }
    is_running_ = false;
    run.outcome = fetch_trace();
  }

  // Sends SIGINT to the recorder. False if it has not started yet, so that this must be tried
  // again.
  bool interrupt() const {
    const std::string script =
        app_ ? app_->interrupt_script() : "kill -INT $(cat " + shell_word(folder_ + "/pid") + ")";
    return !is_running_ || device_.try_script(script).exit_code == 0;
  }

 private:
  std::string record_script() const {
    if (app_) return app_->record_script(*request_, folder_);
    std::vector<std::string> flags = recorder_flags(*request_);
    flags.insert(flags.end(), {"--output", folder_ + "/trace", "--pid-file", folder_ + "/pid"});
    return device_.recorder_line(device_.libraries(), flags, request_->command);
  }

  RecordOutcome left_behind(const std::string& cause) const {
    const std::string fetch =
        app_ ? AndroidApp::fetch_line(folder_) : "cat " + shell_word(folder_ + "/trace");
    fmt::print(
        stderr,
        "lmprof: {}. The trace stays on the device, where {}. Fetch it with:\n  {} {} > {}\n",
        cause, app_ ? "fetching it ends the recording" : "the command runs to its end",
        device_.target().typed_shell(), shell_word(fetch), shell_word(run.trace));
    return {false, kOwnFailure};
  }

  RecordOutcome fetch_trace() const {
    const std::string folder = shell_word(folder_);
    const Finished status =
        device_.try_script(fmt::format("cd {} && [ -s status ] && echo \" lmprof-ended $(cat "
                                       "status) $(cat trace 2> /dev/null | wc -c)\"",
                                       folder));
    const std::size_t place = status.output.rfind(" lmprof-ended ");
    RecordOutcome outcome;
    unsigned long long size = 0;
    if (place == std::string::npos ||
        std::sscanf(status.output.c_str() + place, " lmprof-ended %d %llu", &outcome.exit_code,
                    &size) != 2) {
      return left_behind("the connection to " + run.url + " was lost");
    }
    outcome.started = size > 0;
    if (outcome.started) {
      const fs::path partial = partial_path(run.trace);
      std::ofstream file(partial, std::ios::binary);
      // A login script may print something on each connection. It came before the marker above, so
      // as many bytes come before the trace.
      std::size_t unwanted = place;
      const auto keep = [&](std::string_view bytes) {
        const std::size_t skipped = std::min(unwanted, bytes.size());
        unwanted -= skipped;
        file << bytes.substr(skipped);
      };
      run_program(device_.target().shell("cat " + folder + "/trace"), {.output = keep});
      file.close();
      std::error_code error;
      const bool is_whole = file && fs::file_size(partial, error) == size;
      if (is_whole) fs::rename(partial, trace::resolve_symlinks(run.trace), error);
      if (!is_whole || error) {
        fs::remove(partial, error);
        return left_behind("the trace could not be copied from " + run.url + " to " +
                           run.trace.string());
      }
    }
    device_.try_script("rm -r " + folder);
    return outcome;
  }

  const RecordRequest* request_;
  Device device_;
  std::string folder_;
  std::optional<AndroidApp> app_;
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
                                       const RecordRequest& request, const std::string& argv0) {
  if (urls.size() == 1) check_output(request.output);
  // The devices are connected one after the other, since each may ask for a password.
  std::list<Recording> recordings;
  for (const std::string& url : urls) recordings.emplace_back(url, request, argv0);
  name_traces(recordings);
  if (request.app && !request.duration_s)
    fmt::print(stderr, "Recording {}. Press Ctrl-C to stop.\n", *request.app);

  const HeldInterrupts interrupts;
  std::list<std::future<void>> threads;
  for (Recording& recording : recordings)
    threads.push_back(
        std::async(std::launch::async, &Recording::record, &recording, urls.size() == 1));
  std::list<const Recording*> to_interrupt;
  bool was_interrupted = false;
  for (std::future<void>& thread : threads) {
    while (thread.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
      if (interrupts.take()) {
        if (!std::exchange(was_interrupted, true) && !request.app)
          fmt::print(stderr, "lmprof: stopping. Press Ctrl-C again to kill the command.\n");
        to_interrupt.clear();
        for (const Recording& recording : recordings) to_interrupt.push_back(&recording);
      }
      to_interrupt.remove_if([](const Recording* recording) { return recording->interrupt(); });
    }
    thread.get();
  }
  std::vector<RemoteRun> runs(recordings.size());
  std::transform(recordings.begin(), recordings.end(), runs.begin(),
                 [](const Recording& recording) { return recording.run; });
  return runs;
}

}  // namespace lmprof::targets
