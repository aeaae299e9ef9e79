// A way to reach a remote device and run shell scripts on it: the user's own ssh or adb.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace lmprof::targets {

class Target {
 public:
  // "ssh://[user@]host[:port]" or "adb://[serial]". Throws std::runtime_error.
  static std::unique_ptr<Target> open(const std::string& url);
  virtual ~Target() = default;

  // The device's name. It is short, and fit for a file name.
  virtual std::string label() const = 0;
  // The program and arguments that run a script in the device's sh, with no terminal.
  virtual std::vector<std::string> shell(const std::string& script) const = 0;
  // The command that a user would type to run something on the device, for messages. It has none of
  // the options that belong to this one connection.
  virtual std::string typed_shell() const = 0;
  // The folders where lmprof keeps its files, and where a command starts. They may hold variables
  // for the device's sh to expand.
  virtual std::string own_folder() const = 0;
  virtual std::string working_folder() const = 0;
  // Advice for the user, given what ssh or adb printed when it could not reach the device.
  virtual std::string advice(const std::string& error_line) const = 0;
  // Gives a port on this machine's loopback that leads to `host` and `port` as the device sees
  // them, until this object is destroyed. Throws std::runtime_error.
  virtual int forward(const std::string& host, int port) = 0;
  // Installs an APK. Throws std::runtime_error.
  virtual void install(const std::string& apk) const = 0;
  virtual bool is_android_shell() const = 0;
};

std::unique_ptr<Target> open_ssh(const std::string& address);
std::unique_ptr<Target> open_adb(const std::string& serial);

// Quotes a word so that any shell reads it unchanged.
std::string shell_word(const std::string& word);

}  // namespace lmprof::targets
