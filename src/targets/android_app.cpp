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

// Only the SDK's tools read an APK's name. But the installed copy is the newest of the same size.
std::string install(const Device& device, const std::string& apk) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(apk, error);
  if (error)
    throw std::runtime_error("--app " + apk + ": " + error.message() + ". Check the path.");
  device.target().install(apk);
  const std::string package = last_line(device.run_script(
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
        "can't record " + package_ + ": " + home.complaint() + ". " +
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
  const std::string remove = as_app(fmt::format("rm -rf {} {}", folder, kAgent));
  const std::string await_recorder =
      as_app(fmt::format("until [ -e {0}/{1} ] || [ -e {0}/ended ] || [ ! -d {0} ]; do sleep 0.1; "
                         "done; [ ! -e {0}/ended ] && [ -d {0} ]",
                         folder, abi::kLocatorFile));
  return fmt::format(
      "am force-stop {package}; {remove}; {prepare} && {put_recorder} && {put_probe} && {{ {await} "
      "&& am start -n {activity} > /dev/null & "
      "{record}; }}; status=$?; {take} > {trace}; {remove}; wait; (exit $status)",
      fmt::arg("package", package_), fmt::arg("remove", remove),
      fmt::arg("prepare", as_app("mkdir -p code_cache/startup_agents " + folder)),
      fmt::arg("put_recorder", put(kRecorder, folder + "/" + kRecorder)),
      fmt::arg("put_probe", put("liblmprof-probe.so", kAgent)), fmt::arg("await", await_recorder),
      fmt::arg("activity", shell_word(activity_)),
      fmt::arg("record", as_app(device_->recorder_line(folder_, flags, {package_}) +
                                "; status=$?; touch " + folder + "/ended; exit $status")),
      fmt::arg("take", as_app("cat " + folder + "/trace 2> /dev/null") + " | cat"),
      fmt::arg("trace", shell_word(run_folder + "/trace")));
}

std::string AndroidApp::interrupt_script() const {
  return as_app("kill -INT $(cat " + shell_word(folder_ + "/pid") + ")");
}

}  // namespace lmprof::targets
