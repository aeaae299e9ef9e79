// A remote device that is ready to record: a Target (ssh or adb) to which the recorder and the
// probe for its platform have been copied.
#pragma once

#include "targets/process.h"
#include "targets/request.h"
#include "targets/target.h"

namespace lmprof::targets {

class Device {
 public:
  // Finds out which build `program` needs on the device, and copies that unless it is there
  // already. `program` may be empty. Throws std::runtime_error, as the other functions do.
  Device(const std::string& url, const std::string& program, const std::string& argv0);

  const std::string& url() const { return url_; }
  const Target& target() const { return *target_; }
  Target& target() { return *target_; }
  const std::string& platform() const { return platform_; }  // such as "aarch64-glibc"
  // These two are paths on the device.
  const std::string& own_folder() const { return own_folder_; }
  const std::string& libraries() const { return libraries_; }

  Finished try_script(const std::string& script,
                      const std::filesystem::path& input = "/dev/null") const {
    return run_quietly(target_->shell(script), input);
  }
  // Gives the script's output. If it fails, the message is "can't <what> on <url>".
  std::string run_script(const std::string& what, const std::string& script,
                         const std::filesystem::path& input = "/dev/null") const;
  // Throws that message for a script that has failed.
  [[noreturn]] void fail(const std::string& what, const Finished& done) const;

  // A line for the device's shell that runs the recorder.
  std::string recorder_line(const std::string& folder, const std::vector<std::string>& flags,
                            const std::vector<std::string>& command) const;

 private:
  void deploy(const std::filesystem::path& build);

  std::string url_;
  std::unique_ptr<Target> target_;
  std::string platform_;
  std::string own_folder_;
  std::string libraries_;
};

// Throws std::runtime_error with advice. `done` is the ssh or adb that got no answer.
[[noreturn]] void throw_unreachable(const Target& target, const std::string& url,
                                    const Finished& done);

// How many of a command's first words are `env`, its options and its assignments. 0 if no program
// follows them.
std::size_t env_prefix_length(const std::vector<std::string>& command);
// The program that the command runs in the end. Empty for no command.
std::string program_of(const std::vector<std::string>& command);

// A random name, for the folder of one run.
std::string unique_name();

}  // namespace lmprof::targets
