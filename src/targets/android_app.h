// Makes the shell scripts that record a debuggable Android app. Android 11 and later load every
// library in an app's code_cache/startup_agents when it starts. `run-as` lets adb's user put the
// probe there, and run the recorder as the app.
#pragma once

#include "targets/device.h"

namespace lmprof::targets {

class AndroidApp {
 public:
  // Installs `app` if it is an APK. Throws std::runtime_error.
  AndroidApp(const Device& device, const std::string& app);

  // A script that restarts the app and records it. Whatever happens, it takes the probe out again,
  // and leaves the trace in `run_folder`. It first ends any earlier recording that was cut off.
  std::string record_script(const RecordRequest& request, const std::string& run_folder) const;
  std::string interrupt_script() const;
  // A command that ends the recording of `run_folder` if it still runs, and prints its trace.
  static std::string fetch_line(const std::string& run_folder);

 private:
  std::string as_app(const std::string& script) const {
    return "run-as " + package_ + " sh -c " + shell_word(script);
  }

  std::string find_owner_script() const;
  std::string end_owner_script() const;
  std::string take_script() const;
  std::string remove_script() const;

  const Device* device_;
  std::string package_;
  std::string folder_;  // lmprof's folder inside the app's
  std::string activity_;
};

}  // namespace lmprof::targets
