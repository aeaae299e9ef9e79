// `lmprof record`: records a command or a running process, on this machine or on devices, then
// prints a summary.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <fstream>
#include <iostream>

#include "analysis/overview.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "experiment/tune/remembered_paths.h"
#include "live/watchers.h"
#include "posix/scratch_folder.h"
#include "report/sentences/caveats.h"
#include "report/sentences/functions.h"
#include "report/text_table.h"
#include "report/trace_cache.h"
#include "report/wording.h"
#include "targets/interrupts.h"
#include "targets/local.h"
#include "targets/remote.h"
#include "targets/target.h"

namespace lmprof::cli {
namespace {

namespace fs = std::filesystem;

// Returns true if the file exists, and otherwise creates it to reserve the name. Other errors are
// left for the recorder to report.
bool is_taken(const fs::path& path) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0666);
  if (file < 0) return errno == EEXIST;
  close(file);
  return false;
}

// PROGRAM-DATE-TIME.lmtrace. An empty file reserves the name, since other recordings may start in
// the same second.
class DefaultTracePath {
 public:
  explicit DefaultTracePath(const std::string& program) {
    const std::time_t now = std::time(nullptr);
    std::array<char, 32> stamp{};
    std::strftime(stamp.data(), stamp.size(), "-%Y%m%d-%H%M%S", std::localtime(&now));
    const std::string stem = fs::path(program).filename().string() + stamp.data();
    path_ = stem + ".lmtrace";
    for (int copy = 2; is_taken(path_); ++copy)
      path_ = stem + "-" + std::to_string(copy) + ".lmtrace";
  }
  DefaultTracePath(const DefaultTracePath&) = delete;
  DefaultTracePath& operator=(const DefaultTracePath&) = delete;
  ~DefaultTracePath() {
    std::error_code error;
    if (fs::file_size(path_, error) == 0) fs::remove(path_, error);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

void print_summary(const fs::path& path, const std::vector<std::string>& command) {
  const analysis::Summary summary = report::TraceCache(path).summarize();
  tune::remember_paths(summary.recording, command);
  std::cerr << '\n';
  report::write_text(std::cerr, summary, style_for(STDERR_FILENO));
  const bool has_functions = !report::top_functions(summary, 1).rows.empty();
  if (summary.is_empty() && !has_functions) return;

  const std::string trace = targets::shell_word(path.string());
  const auto& kernels = summary.totals.kernels;
  const bool has_layers = std::any_of(kernels.begin(), kernels.end(),
                                      [](const auto& kernel) { return kernel.layer.has_value(); });
  const char* next = summary.is_empty()               ? "--by function"
                     : summary.has_several_segments() ? "--segment 1"
                     : kernels.empty()                ? "--by token"
                     : has_layers                     ? "--by layer"
                                                      : "--by kernel";
  std::cerr << "\nNext: lmprof report " << trace << ' ' << next << "\n      lmprof export " << trace
            << " --to perfetto -o run.pftrace\n";
}

void print_devices(const std::vector<targets::RemoteRun>& runs,
                   const std::vector<std::string>& command) {
  std::vector<std::pair<std::string, analysis::Summary>> devices;
  for (const targets::RemoteRun& run : runs) {
    analysis::Summary& summary = devices.emplace_back(run.label, analysis::Summary()).second;
    if (!run.outcome.started) continue;
    summary = report::TraceCache(run.trace).summarize();
    tune::remember_paths(summary.recording, command);
  }
  std::cerr << '\n';
  for (const std::string& line : report::align_columns(
           report::without_uninformative_columns(analysis::device_table(devices))))
    std::cerr << line << '\n';
  std::cerr << '\n';
  for (const auto& [label, summary] : devices) {
    for (const std::string& line : report::caveats(summary))
      std::cerr << report::wrap(report::join({label, line}, ": "), 80) << '\n';
  }
  for (const targets::RemoteRun& run : runs) {
    if (run.outcome.exit_code != 0)
      std::cerr << run.label << ": exit code " << run.outcome.exit_code << '\n';
    if (run.outcome.started)
      std::cerr << "Next: lmprof report " << targets::shell_word(run.trace) << '\n';
  }
}

live::Watchers watchers_of(const RecordOptions& options, const fs::path& trace,
                           const fs::path& device_processes, const std::string& argv0) {
  return live::Watchers(
      {.trace = trace,
       .device_processes = device_processes,
       .view = options.live ? std::optional(style_for(STDERR_FILENO)) : std::nullopt,
       .metrics_address = options.metrics,
       .collector_url = options.otlp,
       .installation = targets::own_libraries(argv0).parent_path().parent_path()});
}

targets::RecordHooks hooks_of(live::Watchers& watchers) {
  return {.before_exec = [&] { watchers.attach(); },
          .command_started = [&] { watchers.start(); },
          .recorder_ended = [&] { watchers.stop(); }};
}

// The first flag that follows the trace as it grows, or null.
const char* watching_flag(const RecordOptions& options) {
  return options.live      ? "--live"
         : options.metrics ? "--metrics"
         : options.otlp    ? "--otlp"
                           : nullptr;
}

// Even if nothing more can be written, lmprof must exit with the command's code.
void survive_failed_writes() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void finish_watching(live::Watchers& watchers) {
  survive_failed_writes();
  for (const std::string& line : watchers.finish()) std::cerr << "lmprof: --otlp: " << line << '\n';
}

// The mirror stops with the command, a moment before the end of the trace has reached it.
void complete_mirror(const fs::path& mirror, const fs::path& fetched) {
  survive_failed_writes();
  std::ofstream copy(mirror, std::ios::binary | std::ios::app | std::ios::ate);
  std::ifstream whole(fetched, std::ios::binary);
  if (whole.seekg(copy.tellp())) copy << whole.rdbuf();
}

targets::RecordOutcome record_here(const RecordOptions& options,
                                   const targets::RecordRequest& request,
                                   const std::string& argv0) {
  if (watching_flag(options) == nullptr) return targets::record_locally(request, argv0);
  live::Watchers watchers = watchers_of(options, request.output, {}, argv0);
  const targets::RecordOutcome outcome =
      targets::record_locally(request, argv0, hooks_of(watchers));
  finish_watching(watchers);
  return outcome;
}

std::vector<targets::RemoteRun> record_on_devices(const RecordOptions& options,
                                                  const targets::RecordRequest& request,
                                                  const std::string& argv0) {
  if (options.fetch)
    return {targets::fetch_left_run(options.devices[0], *options.fetch, request.output, argv0)};
  if (watching_flag(options) == nullptr)
    return targets::record_remotely(options.devices, request, argv0);
  const posix::ScratchFolder folder;
  const targets::MirrorFiles mirror{folder.path() / "trace", folder.path() / "processes"};
  live::Watchers watchers = watchers_of(options, mirror.trace, mirror.processes, argv0);
  std::vector<targets::RemoteRun> runs = targets::record_remotely(
      options.devices, request, argv0, targets::RemoteWatch{mirror, hooks_of(watchers)});
  if (options.otlp && runs[0].outcome.started) complete_mirror(mirror.trace, runs[0].trace);
  finish_watching(watchers);
  return runs;
}

void check_max_overhead(const targets::RecordRequest& request) {
  if (!request.max_overhead_percent) return;
  if (!(*request.max_overhead_percent >= 0.1 && *request.max_overhead_percent <= 100)) {
    throw std::runtime_error(
        "--max-overhead takes a percentage from 0.1 to 100. Recording at all costs nearly 0.1.");
  }
  const std::string other = request.level != "auto" ? "--level " + request.level
                            : request.emit          ? "--emit"
                            : request.allocations   ? "--allocations"
                                                    : "";
  if (!other.empty()) {
    throw std::runtime_error("--max-overhead can't limit what " + other +
                             " costs. Leave one of them out.");
  }
}

void check_record_options(const RecordOptions& options) {
  const targets::RecordRequest& request = options.request;
  const bool replaces_command = request.app || request.pid || options.fetch;
  if (request.command.empty() != replaces_command) {
    throw std::runtime_error(replaces_command
                                 ? std::string(request.app   ? "--app"
                                               : request.pid ? "--pid"
                                                             : "--fetch") +
                                       " takes the place of a command. Leave one of them out."
                                 : "no command to record. Give it after --, as in `lmprof record "
                                   "-- llama-completion ...`.");
  }
  check_max_overhead(request);
  const char* watching = watching_flag(options);
  if (options.devices.size() > 1 && (watching != nullptr || options.fetch)) {
    const std::string flag = watching != nullptr ? watching : "--fetch";
    throw std::runtime_error(flag + " takes one device. Run one lmprof for each.");
  }
  if (request.drops_detail() && !options.devices.empty() && watching != nullptr) {
    throw std::runtime_error(std::string(watching) +
                             " can't follow a device's trace while --keep rewrites it. Leave one "
                             "out, or run lmprof on the device itself.");
  }
  for (const auto& [what, seconds] : request.save_above_s) {
    if (request.keep_s && seconds >= *request.keep_s)
      throw std::runtime_error("--save-when: the start of a " + what +
                               " that slow would be dropped already. Give --keep a longer time.");
  }
}

}  // namespace

int run_record(const RecordOptions& options, const std::string& argv0) {
  check_record_options(options);
  targets::RecordRequest request = options.request;
  if (request.drops_detail() && !options.devices.empty()) targets::note_requests_to_save();
  std::optional<DefaultTracePath> default_path;
  if (!options.output)
    default_path.emplace(options.fetch ? "fetched"
                         : request.app ? *request.app
                         : request.pid ? "process-" + std::to_string(*request.pid)
                                       : request.command.front());
  request.output = options.output ? fs::path(*options.output) : default_path->path();
  const std::vector<targets::RemoteRun> runs =
      options.devices.empty()
          ? std::vector<targets::RemoteRun>{{.trace = request.output,
                                             .outcome = record_here(options, request, argv0)}}
          : record_on_devices(options, request, argv0);

  survive_failed_writes();
  try {
    if (runs.size() > 1) print_devices(runs, request.command);
    if (runs.size() == 1 && runs[0].outcome.started) print_summary(runs[0].trace, request.command);
  } catch (const std::exception& error) {
    std::cerr << "lmprof: " << error.what() << '\n';
  }
  const auto failed = std::find_if(runs.begin(), runs.end(),
                                   [](const auto& run) { return run.outcome.exit_code != 0; });
  return failed != runs.end() ? failed->outcome.exit_code : 0;
}

}  // namespace lmprof::cli
