// The shell scripts that put the probe into an Android app, record it, and clean up after it.
#include "targets/android_app.h"

#include <fmt/format.h>

#include <cstdlib>
#include <sstream>

#include "abi/protocol.h"

namespace lmprof::targets {
namespace {

constexpr char kAgentFolder[] = "code_cache/startup_agents";
constexpr int kFirstApiWithAgents = 30;

// Runs a script as the app, in the app's data folder. The words that follow are its $0, $1 and so
// on.
std::string as_app(const std::string& script) { return "$as sh -c " + shell_word(script); }

std::string remove_probe_script() {
  return fmt::format("rm -rf {0} {1}/{2}; rmdir {1} 2> /dev/null", abi::kAppFolder, kAgentFolder,
                     abi::kProbeFile);
}

std::string last_line(const std::string& text) {
  std::istringstream lines(text);
  std::string last;
  for (std::string line; std::getline(lines, line);) last = line.empty() ? last : line;
  return last;
}

// Installs the APK, and gives its package's name. Only the SDK's tools can read that from the file,
// so this looks for the newest installed APK of the same size.
std::string install(const Device& device, const std::string& apk) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(apk, error);
  if (error)
    throw std::runtime_error("--app " + apk + ": " + error.message() + ". Check the path.");
  device.target().install(apk);
  std::string package = last_line(device.run_script(
      "list the apps",
      fmt::format(
          R"(pm list packages -f -3 | while read -r line; do entry=${{line#package:}}; )"
          R"(echo "$(stat -c '%s %Y' "${{entry%=*}}") ${{entry##*=}}"; done | grep '^{} ' | sort | cut -d ' ' -f 3)",
          size)));
  if (package.empty())
    throw std::runtime_error(
        apk + " is installed, but its package was not found. Give its name with --app.");
  return package;
}

void check_android_version(const Device& device) {
  const std::string level =
      last_line(device.run_script("ask for Android's version", "getprop ro.build.version.sdk"));
  if (std::atoi(level.c_str()) >= kFirstApiWithAgents) return;
  throw std::runtime_error(fmt::format(
      "--app needs Android 11 (API level {}) or later, and {} has level {}. Record a program from "
      "/data/local/tmp instead, or link lmprof's library into the app.",
      kFirstApiWithAgents, device.url(), level));
}

}  // namespace

AndroidApp::AndroidApp(const Device& device, const std::string& app) : device_(&device) {
  if (!device.target().is_android_shell())
    throw std::runtime_error("--app needs --on adb://, and " + device.url() + " is not that.");
  check_android_version(device);
  package_ = app.ends_with(".apk") ? install(device, app) : app;
  const Finished home = device.try_script("run-as " + shell_word(package_) + " sh -c pwd");
  if (home.exit_code != 0) {
    const bool is_release = home.errors.find("not debuggable") != std::string::npos;
    throw std::runtime_error(
        "can't record " + package_ + ": " + home.error_line() + ". " +
        (is_release ? "Install a debug build, or one with android:debuggable=\"true\"."
                    : "`adb shell pm list packages -3` lists the installed apps."));
  }
  home_ = last_line(home.output);
  find_activity();
}

// A debug build may have a second icon, for LeakCanary. Android's own choice would then be a
// dialog.
void AndroidApp::find_activity() {
  const auto ask = [this](const std::string& question) {
    return std::istringstream(device_->try_script("cmd package " + question).output);
  };
  std::istringstream activities =
      ask("query-activities --components -a android.intent.action.MAIN -c "
          "android.intent.category.LAUNCHER " +
          shell_word(package_));
  for (std::string word; activity_.empty() && activities >> word;) {
    if (word.starts_with(package_ + "/") && word.find("leakcanary") == std::string::npos)
      activity_ = word;
  }
  if (activity_.empty())
    throw std::runtime_error(package_ +
                             " has no activity to launch. Give an app that has an icon.");
  constexpr std::string_view kKey = "processName=";
  std::istringstream words = ask("resolve-activity -n " + shell_word(activity_));
  for (std::string word; process_.empty() && words >> word;) {
    if (word.starts_with(kKey)) process_ = word.substr(kKey.size());
  }
}

// The files go through a pipe, since the app's user may not read the shell's. The probe loads the
// other libraries from lmprof's folder: among the agents, Android would load each as one.
std::string AndroidApp::put_files_script() const {
  return fmt::format(
      R"sh((put() {{ cat "$1" | {write} "$2/${{1##*/}}"; }}; )sh"
      R"sh({prepare} "$name" "$files" || exit; for file in {build}/{recorder} {build}/lib*.so; )sh"
      R"sh(do put "$file" {folder} || exit; done; put {build}/{probe} {agents}))sh",
      fmt::arg("write", as_app(R"(cat > "$0" && chmod 500 "$0")")),
      fmt::arg("prepare", as_app(fmt::format(R"(mkdir -p {0} {1} "$1" && echo "$0" > {0}/owner)",
                                             abi::kAppFolder, kAgentFolder))),
      fmt::arg("build", shell_word(device_->libraries())), fmt::arg("recorder", kRecorder),
      fmt::arg("folder", abi::kAppFolder), fmt::arg("probe", abi::kProbeFile),
      fmt::arg("agents", kAgentFolder));
}

// The device's limits can't be measured beside a running app. So a short recording of the built-in
// workload measures them first, unless they are known, and the app's recorder gets a copy.
std::string AndroidApp::share_limits_script(const std::string& trial_trace) const {
  std::vector<std::string> flags = recorder_flags({.level = "kernel", .idle_s = 0});
  flags.insert(flags.end(), {"--output", trial_trace});
  return fmt::format(
      R"sh((cd {own} && {{ ls limits-*[0-9] || HOME= XDG_CACHE_HOME= {trial}; for file in limits-*[0-9]; )sh"
      R"sh(do cat "$file" | {write} "$file"; done; }}) < /dev/null > /dev/null 2>&1)sh",
      fmt::arg("own", shell_word(device_->own_folder())),
      fmt::arg("trial",
               device_->recorder_line(device_->libraries(), flags,
                                      {device_->libraries() + "/lmprof-calibration", "1"})),
      fmt::arg("write", as_app(fmt::format(R"(mkdir -p {0}/lmprof && cat > "{0}/lmprof/$0")",
                                           abi::kAppFolder))));
}

// Launches the app once the recorder is ready. If the app ends while $run/watching is there, this
// renames that file, and stops the recorder.
std::string AndroidApp::launch_and_watch_script() const {
  return fmt::format(
      R"sh({await} && {{ am start -W -n {activity} > /dev/null; )sh"
      R"sh(app=$(pidof {package} {process}); app=${{app%% *}}; app=${{app:-0}}; )sh"
      R"sh(while [ -d /proc/$app ] && [ -e "$run/watching" ]; do sleep 0.5; done; )sh"
      R"sh(mv "$run/watching" "$run/app-ended.$app" 2> /dev/null && )sh"
      R"sh({{ $as touch {folder}/{ended} 2> /dev/null; interrupt; }}; }})sh",
      fmt::arg("await",
               as_app(fmt::format("until [ -e {0}/{1} ]; do [ -d {0} ] || exit; sleep 0.1; done",
                                  abi::kAppFolder, abi::kLocatorFile))),
      fmt::arg("activity", shell_word(activity_)), fmt::arg("package", shell_word(package_)),
      fmt::arg("process", process_.empty() ? "" : shell_word(process_)),
      fmt::arg("folder", abi::kAppFolder), fmt::arg("ended", abi::kAppEndedFile));
}

std::string AndroidApp::record_script(const RecordRequest& request, const DeviceRun& run) const {
  const std::string folder = home_ + "/" + abi::kAppFolder;
  const std::string files = home_ + "/lmprof-" + run.name();
  std::vector<std::string> flags = recorder_flags(request);
  flags.insert(flags.end(), {"--output", files + "/trace", "--pid-file", files + "/pid",
                             "--app-folder", folder, "--receive-sensors", "on"});
  // An app may read neither the battery nor thermal zones, so the shell's user reads them for it.
  std::vector<std::string> sensor_flags = recorder_flags({});
  sensor_flags.insert(sensor_flags.end(), {"--send-sensors", "on"});
  // The recorder's cache lies in the folder that is removed, so that the app is left clean.
  const std::string record = device_->recorder_line(device_->libraries(), sensor_flags, {}) +
                             " | " +
                             as_app("XDG_CACHE_HOME=" + shell_word(folder) + " exec " +
                                    device_->recorder_line(folder, flags, {package_}));
  // Taking the probe out frees some space, so the script notes whether there was none before.
  return fmt::format(
      R"sh(am force-stop {package}; {remove}; if touch "$run/watching" && {put}; )sh"
      R"sh(then {limits}; rm -f "$run/trial"; {{ {watch}; }} & {record}; )sh"
      R"sh(else echo "lmprof: can't copy the probe into the app." >&2; (exit {failure}); fi; )sh"
      R"sh(status=$?; full=$(is_full && echo yes); rm -f "$run/watching"; {remove}; )sh"
      R"sh([ -z "$full" ] || touch "$run/was-full"; wait; (exit $status))sh",
      fmt::arg("package", shell_word(package_)), fmt::arg("remove", as_app(remove_probe_script())),
      fmt::arg("put", put_files_script()),
      fmt::arg("limits",
               request.level == "phase"
                   ? ":"
                   : share_limits_script(device_->own_folder() + "/runs/" + run.name() + "/trial")),
      fmt::arg("watch", launch_and_watch_script()), fmt::arg("record", record),
      fmt::arg("failure", kOwnFailure));
}

// A sudden restart may have lost what was written to `owner`.
void take_probe_out_of_app(const DeviceRun& run) {
  run.try_script(as_app(fmt::format(R"(case $(cat {}/owner) in "$0" | "") {};; esac)",
                                    abi::kAppFolder, remove_probe_script())) +
                 R"( "$name")");
}

// Android prints an entry for each process, such as "pid=12 ... reason=3 (LOW_MEMORY) subreason=0".
std::string explain_apps_end(const Target& target, const std::string& package, int pid) {
  std::istringstream words(
      run_quietly(target.shell("dumpsys activity exit-info " + shell_word(package))).output);
  std::string word;
  while (words >> word && word != "pid=" + std::to_string(pid)) {
  }
  while (words >> word && !word.starts_with("reason=")) {
  }
  std::string reason;
  while (words >> word && word.find('=') == std::string::npos) reason += " " + word;
  return package + " was killed or crashed while it was recorded" + reason;
}

}  // namespace lmprof::targets
