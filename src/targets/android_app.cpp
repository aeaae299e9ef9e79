// The shell scripts that put the probe into an Android app, record it, and clean up after it.
#include "targets/android_app.h"

#include <fmt/format.h>

#include <sstream>

#include "abi/protocol.h"

namespace lmprof::targets {
namespace {

constexpr char kAgent[] = "code_cache/startup_agents/liblmprof-probe.so";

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

}  // namespace

AndroidApp::AndroidApp(const Device& device, const std::string& app) : device_(&device) {
  if (!device.target().is_android_shell())
    throw std::runtime_error("--app needs --on adb://, and " + device.url() + " is not that.");
  package_ = shell_word(app.ends_with(".apk") ? install(device, app) : app);
  const Finished home = device.try_script(as_app("pwd"));
  if (home.exit_code != 0) {
    const bool is_release = home.errors.find("not debuggable") != std::string::npos;
    throw std::runtime_error(
        "can't record " + package_ + ": " + home.error_line() + ". " +
        (is_release ? "Install a debug build, or one with android:debuggable=\"true\"."
                    : "`adb shell pm list packages -3` lists the installed apps."));
  }
  folder_ = last_line(home.output) + "/" + abi::kAppFolder;
  activity_ = last_line(
      device
          .try_script("cmd package resolve-activity --brief -c android.intent.category.LAUNCHER " +
                      package_)
          .output);
  if (activity_.find('/') == std::string::npos)
    throw std::runtime_error(package_ +
                             " has no activity to launch. Give an app that has an icon.");
}

// A script that sets $owner to the run folder of the recording whose files are in the app now.
std::string AndroidApp::find_owner_script() const {
  return "owner=$(" + as_app("cat " + shell_word(folder_ + "/owner")) + " 2> /dev/null)";
}

// A script that ends the recording in $owner. If the shell that started it still runs, which shows
// by the folder among its arguments, that shell copies the trace out once the recorder ends. If it
// is gone, as after a reboot, this script does.
std::string AndroidApp::end_owner_script() const {
  return fmt::format(
      R"(while cat /proc/$(cat "$owner/shell")/cmdline | tr -cd '[:print:]' | grep -qF "$owner"; )"
      R"(do {interrupt}; sleep 0.2; done 2> /dev/null; )"
      R"(if [ ! -s "$owner/status" ]; then {take} > "$owner/trace" && {remove}; fi)",
      fmt::arg("interrupt", interrupt_script()), fmt::arg("take", take_script()),
      fmt::arg("remove", remove_script()));
}

// A script that prints the trace that lies in the app's folder.
std::string AndroidApp::take_script() const {
  return as_app("cat " + shell_word(folder_ + "/trace") + " 2> /dev/null") + " | cat";
}

std::string AndroidApp::remove_script() const {
  return as_app(fmt::format("rm -rf {} {}", shell_word(folder_), kAgent));
}

std::string AndroidApp::fetch_line(const std::string& run_folder) {
  return "sh " + shell_word(run_folder + "/fetch");
}

std::string AndroidApp::record_script(const RecordRequest& request,
                                      const std::string& run_folder) const {
  std::vector<std::string> flags = recorder_flags(request);
  flags.insert(flags.end(), {"--output", folder_ + "/trace", "--pid-file", folder_ + "/pid",
                             "--app-folder", folder_});
  const std::string folder = shell_word(folder_);
  // Through a pipe, since the app's user may not read the shell's files.
  const auto put = [&](const char* name, const std::string& path) {
    return fmt::format("cat {} | {}", shell_word(device_->libraries() + "/" + name),
                       as_app(fmt::format("cat > {0} && chmod 500 {0}", path)));
  };
  const std::string run = shell_word(run_folder);
  // `adb exec-out` would mix any complaint into the trace.
  const std::string fetch =
      fmt::format(R"(exec 2> /dev/null; {0}; if [ "$owner" = {1} ]; then {2}; fi; cat {1}/trace)",
                  find_owner_script(), run, end_owner_script());
  const std::string begin = fmt::format(
      R"(echo $$ > {0}/shell; printf '%s\n' {1} > {0}/fetch; {2}; if [ -d "$owner" ]; then {3}; )"
      R"(echo "lmprof: an earlier recording of this app was cut off. Its trace is kept on the )"
      R"(device, in $owner/trace." >&2; fi)",
      run, shell_word(fetch), find_owner_script(), end_owner_script());
  const std::string await_recorder =
      as_app(fmt::format("until [ -e {0}/{1} ] || [ -e {0}/ended ] || [ ! -d {0} ]; do sleep 0.1; "
                         "done; [ ! -e {0}/ended ] && [ -d {0} ]",
                         folder, abi::kLocatorFile));
  // The recorder's cache lies in the folder that is removed, so that the app is left clean.
  return fmt::format(
      "{begin}; am force-stop {package}; {remove}; {prepare} && {put_recorder} && {put_probe} && "
      "{{ {await} "
      "&& am start -n {activity} > /dev/null & "
      "{record}; }}; status=$?; {take} > {trace}; {remove}; wait; (exit $status)",
      fmt::arg("begin", begin), fmt::arg("package", package_), fmt::arg("remove", remove_script()),
      fmt::arg("prepare",
               as_app(fmt::format("mkdir -p code_cache/startup_agents {0} && echo {1} > {0}/owner",
                                  folder, run))),
      fmt::arg("put_recorder", put(kRecorder, folder + "/" + kRecorder)),
      fmt::arg("put_probe", put("liblmprof-probe.so", kAgent)), fmt::arg("await", await_recorder),
      fmt::arg("activity", shell_word(activity_)),
      fmt::arg("record", as_app("XDG_CACHE_HOME=" + folder + " " +
                                device_->recorder_line(folder_, flags, {package_}) +
                                "; status=$?; touch " + folder + "/ended; exit $status")),
      fmt::arg("take", take_script()), fmt::arg("trace", shell_word(run_folder + "/trace")));
}

std::string AndroidApp::interrupt_script() const {
  return as_app("kill -INT $(cat " + shell_word(folder_ + "/pid") + ")");
}

}  // namespace lmprof::targets
