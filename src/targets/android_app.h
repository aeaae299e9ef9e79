// Makes the shell scripts that record a debuggable Android app. Android 11 and later load every
// library in an app's code_cache/startup_agents when it starts. `run-as` lets adb's user put the
// probe there, and run the recorder as the app.
#pragma once

#include "targets/device.h"
#include "targets/device_run.h"

namespace lmprof::targets {

class AndroidApp {
 public:
  // Installs `app` if it is an APK. Throws std::runtime_error.
  AndroidApp(const Device& device, const std::string& app);

  const std::string& package() const { return package_; }
  // A script for DeviceRun::recording_shell. It restarts the app, records it until it ends or the
  // recorder is stopped, and takes the probe out again.
  std::string record_script(const RecordRequest& request, const DeviceRun& run) const;

 private:
  void find_activity();
  std::string put_files_script() const;
  std::string share_limits_script(const std::string& trial_trace) const;
  std::string launch_and_watch_script() const;

  const Device* device_;
  std::string package_;
  std::string home_;  // the app's data folder
  std::string activity_;
  std::string process_;  // the name of the activity's process
};

// For a run that was cut off before it could do so itself. A later run's probe is left alone.
void take_probe_out_of_app(const DeviceRun& run);

// A clause that says that the app has ended, and why if Android remembers it.
std::string explain_apps_end(const Target& target, const std::string& package, int pid);

}  // namespace lmprof::targets
