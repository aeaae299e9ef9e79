// lmprof-recorder: the part of `lmprof record` that runs beside the engine. Its command line is
// private to lmprof.
#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <map>

#include "abi/protocol.h"
#include "record/attach/running_process.h"
#include "record/common/failure.h"
#include "record/doctor/checkup.h"
#include "record/doctor/temperature.h"
#include "record/launch/stopwatch.h"
#include "record/recorder.h"
#include "record/session/phase_rules.h"
#include "sensors/stream.h"

namespace lmprof::record {
namespace {

// Undoes `escaped` in targets/device.cpp, which protects the command's words from a device's
// shells. "%41" stands for "A". The first character is skipped: it is only there so that no word is
// empty.
std::string unescaped(const std::string& word) {
  std::string text;
  for (std::size_t place = 1; place < word.size(); ++place) {
    const bool is_escape = word[place] == '%';
    text += is_escape ? static_cast<char>(std::stoi(word.substr(place + 1, 2), nullptr, 16))
                      : word[place];
    if (is_escape) place += 2;
  }
  return text;
}

std::optional<FlightPlan> flight_plan_of(const std::map<std::string, std::string>& flags) {
  if (!flags.contains("--keep-ns") && !flags.contains("--keep-bytes")) return std::nullopt;
  FlightPlan plan;
  for (const auto& [flag, number] : {std::pair{"--keep-ns", &plan.keep.ns},
                                     {"--keep-bytes", &plan.keep.file_bytes},
                                     {"--slow-token-ns", &plan.slow.token_ns},
                                     {"--slow-first-token-ns", &plan.slow.first_token_ns},
                                     {"--slow-request-ns", &plan.slow.request_ns}}) {
    if (flags.contains(flag)) *number = std::stoull(flags.at(flag));
  }
  return plan;
}

int run(const std::vector<std::string>& arguments) {
  std::map<std::string, std::string> flags;
  std::size_t next = 1;
  std::vector<std::string> phase_markers;
  for (; next + 1 < arguments.size() && arguments[next] != "--"; next += 2) {
    flags[arguments[next]] = arguments[next + 1];
    if (arguments[next] == "--phase-marker") phase_markers.push_back(arguments[next + 1]);
  }
  if (next >= arguments.size() || arguments[next] != "--" ||
      flags["--protocol"] != abi::kRecorderProtocol) {
    throw Failure(
        "this recorder is run only by an lmprof of its own version. On a device, build it again "
        "with `scripts/build --for`.");
  }
  RecordingPlan plan{
      .command = {arguments.begin() + static_cast<std::ptrdiff_t>(next) + 1, arguments.end()},
      .output = flags["--output"],
      .libraries = std::filesystem::absolute(arguments[0]).parent_path(),
      .other_libraries = flags["--other-libraries"],
      .level = flags["--level"] == "phase" ? abi::Level::kPhase : abi::Level::kKernel,
      // With --emit no step is skipped, since the other profiler expects every op.
      .skips_steps = flags["--level"] == "auto" && !flags.contains("--emit"),
      .allocations = flags.contains("--allocations"),
      .emit = flags["--emit"] == "itt"    ? abi::Emit::kItt
              : flags["--emit"] == "nvtx" ? abi::Emit::kNvtx
                                          : abi::Emit::kNothing,
      .phase_rules = read_phase_rules(phase_markers),
      .flight = flight_plan_of(flags),
      .start = flags["--start"],
      .has_lifeline = flags.contains("--lifeline"),
      .receives_sensors = flags.contains("--receive-sensors"),
      .pid_file = flags["--pid-file"],
      .app_folder = flags["--app-folder"]};
  if (flags.contains("--escaped"))
    std::transform(plan.command.begin(), plan.command.end(), plan.command.begin(), unescaped);
  if (flags.contains("--check")) return print_checkup(plan.libraries, plan.command);
  if (flags.contains("--temperature")) return print_temperature();
  if (flags.contains("--send-sensors")) {
    sensors::send_readings(STDOUT_FILENO);
    return 0;
  }
  if (plan.has_lifeline && plan.receives_sensors)
    throw Failure("standard input can't be both a lifeline and the sensors' readings.");
  if (flags.contains("--pid")) {
    plan.pid = std::stoi(flags["--pid"]);
    plan.command = command_of_process(plan.pid);
  } else if (plan.command.empty()) {
    throw Failure("no command to record.");
  }
  if (flags.contains("--sample-rate")) plan.sample_rate = std::stoi(flags["--sample-rate"]);
  if (flags.contains("--max-overhead-ppm"))
    plan.max_overhead = std::stoi(flags["--max-overhead-ppm"]) / 1e6;
  if (flags.contains("--idle-ms"))
    plan.idle = std::chrono::milliseconds(std::stoll(flags["--idle-ms"]));
  if (flags.contains("--duration-ms"))
    plan.duration = std::chrono::milliseconds(std::stoll(flags["--duration-ms"]));
  if (flags.contains("--stopwatch"))
    return run_with_stopwatch(plan.command, flags["--stopwatch"], plan.has_lifeline);
  posix::Descriptor parent(flags.contains("--parent") ? std::stoi(flags["--parent"]) : -1);
  fcntl(parent.get(), F_SETFD, FD_CLOEXEC);
  return record(plan, std::move(parent));
}

}  // namespace
}  // namespace lmprof::record

int main(int argc, char** argv) {
  using namespace lmprof::record;
  try {
    return run({argv, argv + argc});
  } catch (const Failure& failure) {
    std::fprintf(stderr, "lmprof: %s\n", failure.what());
    return failure.exit_code();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "lmprof: the recorder failed: %s\n", error.what());
    return kOwnFailure;
  }
}
