// An Android phone as a target, reached through the user's `adb`. Since Android 7, `adb shell`
// without a terminal passes bytes and exit codes on unchanged.
#include <array>
#include <cstdlib>
#include <stdexcept>

#include "targets/process.h"
#include "targets/target.h"

namespace lmprof::targets {
namespace {

constexpr std::array<std::pair<const char*, const char*>, 5> kAdvice = {{
    {"unauthorized", "Unlock the phone, and allow USB debugging in the dialog that it shows."},
    {"offline", "Plug it in again, or run `adb reconnect offline`."},
    {"more than one", "Choose one with --on adb://SERIAL; `adb devices` lists them."},
    {"permissions",
     "Give your user access to the USB device with a udev rule, as in the package "
     "android-sdk-platform-tools-common."},
    {"not found", "`adb devices` lists the serials that there are."},
}};

class Adb final : public Target {
 public:
  explicit Adb(std::string serial) : serial_(std::move(serial)) {}
  Adb(const Adb&) = delete;
  Adb& operator=(const Adb&) = delete;
  ~Adb() override {
    for (const int port : forwarded_)
      run_quietly(with({"forward", "--remove", "tcp:" + std::to_string(port)}));
  }

  std::string label() const override { return serial_.empty() ? "adb" : serial_; }
  std::vector<std::string> shell(const std::string& script) const override {
    return with({"shell", "-T", script});
  }
  std::string typed_shell() const override {
    return "adb " + (serial_.empty() ? "" : "-s " + shell_word(serial_) + " ") + "shell";
  }
  // /data/local/tmp is the one place where the shell's user may both write and run programs.
  std::string working_folder() const override { return "/data/local/tmp"; }
  std::string own_folder() const override { return working_folder() + "/lmprof"; }

  std::string advice(const std::string& error_line) const override {
    for (const auto& [sign, text] : kAdvice) {
      if (error_line.find(sign) != std::string::npos) return text;
    }
    return "Plug the phone in, and turn on USB debugging in its developer options.";
  }

  // The host's name is ignored, since adb can forward only to the phone's own loopback.
  int forward(const std::string&, int port) override {
    const Finished done = run_quietly(with({"forward", "tcp:0", "tcp:" + std::to_string(port)}));
    const int own_port = std::atoi(done.output.c_str());
    if (done.exit_code == 0 && own_port > 0) return forwarded_.emplace_back(own_port);
    throw std::runtime_error("can't forward a port to the phone: " + done.error_line() + ". " +
                             advice(done.errors));
  }

  void install(const std::string& apk) const override {
    const Finished done = run_quietly(with({"install", "-r", "-t", apk}));
    if (done.exit_code != 0)
      throw std::runtime_error("can't install " + apk + ": " + done.error_line() +
                               ". Check that it suits this phone.");
  }
  bool is_android_shell() const override { return true; }

 private:
  std::vector<std::string> with(std::vector<std::string> words) const {
    if (!serial_.empty()) words.insert(words.begin(), {"-s", serial_});
    words.insert(words.begin(), "adb");
    return words;
  }

  std::string serial_;
  std::vector<int> forwarded_;
};

}  // namespace

std::unique_ptr<Target> open_adb(const std::string& serial) {
  return std::make_unique<Adb>(serial);
}

}  // namespace lmprof::targets
