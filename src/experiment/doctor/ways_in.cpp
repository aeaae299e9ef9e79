// Records the calibration workload with the probe preloaded, and with the probe loaded as an app's
// agent, and compares each trace's counts with the workload's.
#include "experiment/doctor/ways_in.h"

#include <fmt/format.h>

#include <algorithm>

#include "abi/calibration.h"
#include "abi/protocol.h"
#include "analysis/analyzer.h"
#include "experiment/harness/parcel.h"
#include "experiment/harness/recording.h"
#include "posix/scratch_folder.h"
#include "targets/logged_run.h"

namespace lmprof::doctor {
namespace {

namespace calibration = abi::calibration;
using targets::Device;
using targets::shell_word;

constexpr int kTrialTokens = 4;
constexpr double kTrialTimeoutSeconds = 120;

// The program starts once the recorder has published its session, unless the recorder has ended.
// The pipe is the recorder's lifeline, so the recording ends when the program has.
constexpr char kRecordAsApp[] =
    "mkdir -p {folder} && echo 0 > {run}/status || exit; "
    "{{ until [ -e {folder}/{locator} ] || [ -e {run}/ended ]; do sleep 0.1; done; "
    "[ -e {run}/ended ] || {program} >&2 || echo $? > {run}/status; }} | "
    "({recorder}; status=$?; touch {run}/ended; exit $status) && exit $(cat {run}/status)";

struct Counts {
  std::uint64_t prompt = 0;
  std::uint64_t decoded = 0;
  std::uint64_t sampled = 0;
  std::uint64_t ops = 0;

  bool operator==(const Counts&) const = default;
  std::string text() const {
    return fmt::format("{} prompt, {} decoded and {} sampled tokens, and {} ops", prompt, decoded,
                       sampled, ops);
  }
};

constexpr int kTrialPrompt = calibration::prompt_tokens(kTrialTokens);
constexpr Counts kTrueCounts = {
    kTrialPrompt, kTrialTokens, kTrialTokens,
    std::uint64_t{kTrialPrompt + kTrialTokens} * calibration::kKernelsAToken};

Counts counts_in(const analysis::Totals& totals) {
  const auto tokens_of = [&](const char* name) -> std::uint64_t {
    const analysis::PhaseTotal* phase = totals.phase(name);
    return phase != nullptr ? phase->tokens : 0;
  };
  Counts counts{tokens_of(analysis::kPrefill), tokens_of(analysis::kDecode),
                tokens_of(analysis::kSampling)};
  for (const analysis::KernelTotal& kernel : totals.kernels) counts.ops += kernel.count;
  return counts;
}

std::vector<std::string> trial_flags(const std::string& run) {
  std::vector<std::string> flags = targets::recorder_flags({.level = "kernel", .idle_s = 0});
  flags.insert(flags.end(), {"--lifeline", "on", "--output", run + "/trace"});
  return flags;
}

std::vector<std::string> trial_command(const Device& device) {
  return {device.libraries() + "/" + calibration::kProgram, std::to_string(kTrialTokens)};
}

std::string preloading_script(const Device& device, const std::string& run) {
  return device.recorder_line(device.libraries(), trial_flags(run), trial_command(device));
}

std::string late_loading_script(const Device& device, const std::string& run) {
  const std::string folder = run + "/" + abi::kAppFolder;
  std::vector<std::string> flags = trial_flags(run);
  flags.insert(flags.end(), {"--app-folder", folder});
  std::vector<std::string> command = trial_command(device);
  command.insert(command.end(), {device.libraries() + "/" + abi::kProbeFile, run});
  // The stopwatch is there to heed the script's own lifeline, in case the program hangs.
  std::vector<std::string> watch = targets::recorder_flags({});
  watch.insert(watch.end(), {"--lifeline", "on", "--stopwatch", "/dev/null"});
  return fmt::format(kRecordAsApp, fmt::arg("run", shell_word(run)),
                     fmt::arg("folder", shell_word(folder)), fmt::arg("locator", abi::kLocatorFile),
                     fmt::arg("program", device.recorder_line(device.libraries(), watch, command)),
                     fmt::arg("recorder", device.recorder_line(device.libraries(), flags,
                                                               {calibration::kProgram})));
}

WayIn judge_trace(const std::string& name, const std::filesystem::path& trace) {
  trace::Reader reader(trace);
  const analysis::Summary summary = analysis::summarize(reader);
  const Counts counts = counts_in(summary.totals);
  if (counts == kTrueCounts) return {name, true, "recorded all " + counts.text()};
  std::string detail = "recorded " + counts.text() + ", in place of " + kTrueCounts.text() + ".";
  for (const std::string& note : summary.recording.notes) detail += " " + note;
  return {name, false, detail};
}

WayIn try_way_in(const Device& device, const std::string& name,
                 std::string (*script)(const Device&, const std::string& run)) {
  const posix::ScratchFolder here;
  const std::string run = harness::new_run_folder(device);
  const harness::ErrandEnd end = harness::run_errand(
      device, {run, script(device, run), {"trace"}, kTrialTimeoutSeconds}, here.path());
  if (end.timed_out || end.exit_code != 0) {
    std::string log = targets::last_lines(here.path() / "log");
    std::replace(log.begin(), log.end(), '\n', ' ');
    return {name, false,
            "the trial " + (end.timed_out ? "did not end" : harness::ending_text(end.exit_code)) +
                (log.empty() ? "" : ": " + log)};
  }
  try {
    return judge_trace(name, here.path() / "trace");
  } catch (const std::runtime_error&) {
    return {name, false, "the recorder left no trace that can be read"};
  }
}

}  // namespace

std::vector<WayIn> try_ways_in(const Device& device) {
  const std::string missing = harness::explain_missing_parts(
      device, {calibration::kProgram, calibration::kEngineFile, abi::kProbeFile});
  std::vector<WayIn> ways;
  for (const auto& [name, script] :
       {std::pair{"preloaded", &preloading_script}, {"loaded late", &late_loading_script}}) {
    ways.push_back(missing.empty() ? try_way_in(device, name, script)
                                   : WayIn{name, false, "not tried, since " + missing});
  }
  return ways;
}

}  // namespace lmprof::doctor
