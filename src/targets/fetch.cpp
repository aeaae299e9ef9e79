// Copies a finished run's trace, words the messages about its faults, and clears it off the device.
#include "targets/fetch.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "targets/android_app.h"
#include "trace/chunk.h"

namespace lmprof::targets {
namespace {

namespace fs = std::filesystem;

// Android tells only an app's parent how it ended, so there is no exit code to pass on.
constexpr int kAppEnded = 1;

fs::path partial_path(const fs::path& trace) {
  const fs::path file = trace::resolve_symlinks(trace);
  return file.parent_path() /
         ("." + file.filename().string() + "." + std::to_string(getpid()) + ".part");
}

// Gives the cause if the copy fails. The trace's path is then left as it was.
std::optional<std::string> copy_trace(const DeviceRun& run, std::uint64_t bytes,
                                      const fs::path& trace) {
  const fs::path partial = partial_path(trace);
  std::ofstream file(partial, std::ios::binary);
  MarkedOutput output;
  run_program(run.shell(std::string(MarkedOutput::kScript) + R"(; $as cat "$files/trace")"),
              {.output = [&](std::string_view piece) { file << output.take(piece); }});
  file.close();
  std::optional<std::string> cause;
  std::error_code error;
  if (!file) {
    cause = "this machine's disk refused it";
  } else if (fs::file_size(partial, error) != bytes) {
    cause = "only a part of it arrived";
  } else if (fs::rename(partial, trace::resolve_symlinks(trace), error); error) {
    cause = error.message();
  }
  fs::remove(partial, error);
  return cause;
}

bool lacks_unwritten_events(const fs::path& trace) {
  trace::FileHeader header;
  std::ifstream(trace, std::ios::binary).read(reinterpret_cast<char*>(&header), sizeof(header));
  return header.unwritten_events > 0;
}

void print_later_output(const DeviceRun& run) {
  MarkedOutput output;
  const auto print = [&](std::string_view piece) {
    fmt::print("{}", output.take(piece));
    std::fflush(stdout);
  };
  run_program(run.shell(std::string(MarkedOutput::kScript) +
                        R"(; cd "$run" && touch stdout stderr; cat stdout; cat stderr >&2)"),
              {.output = print});
}

void explain_faults(const DeviceRun& run, const RunState& state, const FetchRequest& request) {
  const bool has_trace = state.trace_bytes > 0;
  const auto say = [&](const std::string& cause) {
    fmt::print(stderr, "lmprof: {}. {}\n", cause,
               has_trace ? "The trace holds what was recorded until then."
                         : "No trace had been written yet.");
  };
  if (state.ended_app_pid) {
    say(explain_apps_end(run.target(), state.app, *state.ended_app_pid));
  } else if (!state.exit_code && state.has_restarted) {
    say(request.url + " was restarted during the recording");
  } else if (!state.exit_code && !state.is_storage_full) {
    say("the recording on " + request.url + " was killed");
  }
  if ((state.is_storage_full && (state.exit_code != 0 || state.ended_app_pid)) ||
      (has_trace && lacks_unwritten_events(request.trace))) {
    fmt::print(stderr, "lmprof: the storage of {} ran full. {}Free some space there.\n",
               request.url, has_trace ? "The trace holds what fitted. " : "");
  }
}

}  // namespace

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

std::string how_to_fetch(const DeviceRun& run, const FetchRequest& request) {
  return fmt::format("Fetch it with:\n  {} record --on {} --fetch {}{}", shell_word(request.argv0),
                     shell_word(request.url), run.name(),
                     request.trace.empty() ? "" : " -o " + shell_word(request.trace));
}

RecordOutcome fetch_trace(const DeviceRun& run, const FetchRequest& request) {
  const auto leave = [&](const std::string& cause, const char* meanwhile = "") {
    fmt::print(stderr, "lmprof: {}. The trace stays on the device{}. {}\n", cause, meanwhile,
               how_to_fetch(run, request));
    return RecordOutcome{false, kOwnFailure};
  };
  const RunState state = run.state();
  const std::string lost = "the connection to " + request.url + " was lost";
  if (state.failure) {
    return leave(lost + ", as when a cable is pulled or the device restarts (" +
                     state.failure->error_line() + ")",
                 ", and unless that has restarted, the recording goes on");
  }
  if (state.is_running) return leave(lost, ", where the recording goes on");
  if (!state.exists) {
    fmt::print(stderr, "lmprof: the run is no longer on {}. Another lmprof may have fetched it.\n",
               request.url);
    return {false, kOwnFailure};
  }
  if (state.is_locked)
    return leave(request.url + " was restarted, and must be unlocked to read the app's files");

  if (state.trace_bytes > 0) {
    if (const auto cause = copy_trace(run, state.trace_bytes, request.trace))
      return leave("the trace could not be copied to " + request.trace.string() + ": " + *cause);
  }
  if (state.has_later_output) print_later_output(run);
  explain_faults(run, state, request);
  if (!state.app.empty() && !state.exit_code) take_probe_out_of_app(run);
  if (!run.remove()) {
    fmt::print(stderr, "lmprof: the run could not be removed from {}. A second fetch does so. {}\n",
               request.url, how_to_fetch(run, request));
  }
  return {state.trace_bytes > 0,
          state.ended_app_pid ? kAppEnded : state.exit_code.value_or(kOwnFailure)};
}

}  // namespace lmprof::targets
