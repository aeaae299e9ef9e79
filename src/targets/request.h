// What the user asked to record, on this machine or a device, and how that becomes the recorder's
// flags.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace lmprof::targets {

struct RecordRequest {
  std::vector<std::string> command;
  std::filesystem::path output;
  std::string level = "auto";
  std::optional<double> max_overhead_percent;
  std::optional<int> sample_rate;
  bool allocations = false;
  std::vector<std::string> phase_markers;
  std::optional<std::string> emit;
  std::optional<double> idle_s;
  std::optional<double> duration_s;
  // With either of these two, old detail is dropped.
  std::optional<double> keep_s;
  std::optional<std::uint64_t> keep_bytes;
  std::map<std::string, double> save_above_s;  // by "token", "first-token" or "request"
  std::optional<std::string> app;              // a package or an APK, in place of the command
  std::optional<int> pid;                      // a running process, in place of the command

  bool drops_detail() const { return keep_s || keep_bytes; }
};

struct RecordOutcome {
  bool started = false;  // if not, the recorder has said why, and there is no trace
  int exit_code = 0;
};

// Callbacks for a caller that follows the recording while it runs.
struct RecordHooks {
  std::function<void()> before_exec = [] {};      // in the process that becomes the recorder
  std::function<void()> command_started = [] {};  // the trace is now at its path
  std::function<void()> recorder_ended = [] {};
};

inline constexpr int kOwnFailure = 125;
inline constexpr char kRecorder[] = "lmprof-recorder";

// All of the recorder's flags that don't depend on where it runs.
std::vector<std::string> recorder_flags(const RecordRequest& request);

// The folder of the recorder and the probe for this machine. `argv0` is this program's argv[0].
std::filesystem::path own_libraries(const std::string& argv0);

}  // namespace lmprof::targets
