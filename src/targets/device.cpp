// Asks a remote device for its platform, and copies the matching recorder and probe to it.
#include "targets/device.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <random>
#include <sstream>

#include "targets/builds.h"
#include "trace/chunk.h"

namespace lmprof::targets {
namespace {

namespace fs = std::filesystem;

// A script that prints the device's system and platform. The probe must match the C library of the
// program, which in Termux need not be the shell's. So the script looks for the loader's name near
// the start of the program's file, and then near its end, where patchelf puts it.
constexpr char kIdentify[] =
    "libc_of() {{ for part in 'head -c 2048' 'tail -c 16384'; do "
    "case $($part \"$(command -v \"$1\")\") in */linker64*) echo bionic;; */ld-musl-*) echo musl;; "
    "*/ld-linux*) echo glibc;; *) continue;; esac; return; done 2>/dev/null; false; }}; "
    "cd {working}; platform=$(uname -m)-$(libc_of {program} || libc_of sh || libc_of ls || echo "
    "glibc); "
    "native=${{XDG_DATA_HOME:-$HOME/.local/share}}/lmprof/devices/$platform; "
    "echo; echo lmprof-system=$(uname -s); echo lmprof-platform=$platform; echo "
    "\"lmprof-folder={own}\"; "
    "if [ -x \"$native/lmprof-recorder\" ]; then echo \"lmprof-native=$native\"; fi";

// A script that removes this platform's other builds, but for those that a process has mapped. A
// name with a dot is a copy in progress, unless it has not changed for an hour.
constexpr char kRemoveOldBuilds[] =
    R"sh(cd {own} && for old in {platform}-*; do case $old in {wanted}) continue;; )sh"
    R"sh(*.*) [ -n "$(find "$old" -maxdepth 0 -mmin +60)" ] || continue;; esac; )sh"
    R"sh([ -n "$(grep -lsF "/lmprof/$old/" /proc/[0-9]*/maps)" ] || rm -rf "$old"; done)sh";

std::string how_to_build(const std::string& platform) {
  const std::map<std::string, std::string> cross = {{"aarch64-glibc", "aarch64"},
                                                    {"aarch64-bionic", "android"},
                                                    {"x86_64-bionic", "android"},
                                                    {"x86_64-musl", "musl"}};
  if (!platform.starts_with("aarch64") && !platform.starts_with("x86_64"))
    return "lmprof runs on 64-bit Arm and x86 only.";
  const std::string native = "run `scripts/build --for native` on the device.";
  return cross.contains(platform)
             ? "Run `scripts/build --for " + cross.at(platform) + "` here, or " + native
             : "To make one, " + native;
}

std::vector<fs::path> files_of(const fs::path& build) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(build)) {
    const fs::path name = entry.path().lexically_relative(build);
    const bool is_pythons_cache = name.extension() == ".pyc";
    if (entry.is_regular_file() && *name.begin() != "devices" && !is_pythons_cache)
      files.push_back(name);
  }
  std::sort(files.begin(), files.end());
  return files;
}

std::string checksum_of(const fs::path& build) {
  std::ostringstream all;
  for (const fs::path& name : files_of(build))
    all << name << std::ifstream(build / name, std::ios::binary).rdbuf();
  const std::string bytes = std::move(all).str();
  return fmt::format("{:08x}-{}", trace::crc32(bytes), bytes.size());
}

// Percent-encodes a word, so that the device's shells leave it alone. `unescaped` in
// record/main.cpp undoes that.
std::string escaped(const std::string& word) {
  std::string text = "_";
  for (const unsigned char byte : word) {
    const bool is_plain = byte < 0x80 && (std::isalnum(byte) != 0 ||
                                          std::string_view("-./_").find(static_cast<char>(byte)) !=
                                              std::string_view::npos);
    text += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02x}", byte);
  }
  return text;
}

}  // namespace

std::size_t env_prefix_length(const std::vector<std::string>& command) {
  std::size_t next = 0;
  while (next < command.size() && fs::path(command[next]).filename() == "env") {
    for (++next; next < command.size(); ++next) {
      const std::string& word = command[next];
      if (word.starts_with("-S") || word.starts_with("--split")) return 0;  // all in one word
      if (!word.starts_with('-') && word.find('=') == std::string::npos) break;
      if (word == "-u" || word == "--unset" || word == "-C" || word == "--chdir") ++next;
    }
  }
  return next < command.size() ? next : 0;
}

std::string program_of(const std::vector<std::string>& command) {
  return command.empty() ? "" : command[env_prefix_length(command)];
}

std::string unique_name() {
  std::random_device random;
  return fmt::format("{:08x}{:04x}", random(), random() & 0xffff);
}

void throw_unreachable(const Target& target, const std::string& url, const Finished& done) {
  const bool lacks_program = done.exit_code == kNotFound && done.errors.starts_with("can't run");
  throw std::runtime_error(
      "can't reach " + url + ": " + done.error_line() + ". " +
      (lacks_program ? "Install it, and put it on PATH." : target.advice(done.errors)));
}

Device::Device(const std::string& url, const std::string& program, const std::string& argv0)
    : url_(url), target_(Target::open(url)) {
  const Finished done = try_script(fmt::format(
      kIdentify, fmt::arg("working", target_->working_folder()),
      fmt::arg("program", shell_word(program)), fmt::arg("own", target_->own_folder())));
  std::map<std::string, std::string> facts = done.facts();
  if (!facts.contains("platform")) throw_unreachable(*target_, url, done);
  if (facts["system"] != "Linux")
    throw std::runtime_error(url + " runs " + facts["system"] +
                             ". lmprof records on Linux and Android only.");
  platform_ = facts["platform"];
  own_folder_ = facts["folder"];
  libraries_ = facts["native"];
  if (!libraries_.empty()) return;
  const fs::path build = find_build(platform_, argv0);
  if (build.empty())
    throw std::runtime_error(url + " needs a build of lmprof for " + platform_ + ". " +
                             how_to_build(platform_));
  deploy(build);
}

void Device::deploy(const fs::path& build) {
  const std::string wanted = platform_ + "-" + checksum_of(build);
  libraries_ = own_folder_ + "/" + wanted;
  if (try_script("test -d " + shell_word(libraries_)).exit_code == 0) return;
  try_script(fmt::format(kRemoveOldBuilds, fmt::arg("own", shell_word(own_folder_)),
                         fmt::arg("platform", shell_word(platform_)),
                         fmt::arg("wanted", shell_word(wanted))));
  // The files go into a temporary folder, which gets its real name only once the copy is complete.
  const std::string partial = libraries_ + "." + unique_name();
  for (const fs::path& name : files_of(build)) {
    const std::string path = shell_word(partial + "/" + name.generic_string());
    run_script(
        "copy " + name.string(),
        fmt::format("umask 077; mkdir -p \"$(dirname {0})\" && cat > {0} && chmod 755 {0} && "
                    "[ $(wc -c < {0}) -eq {1} ] || {{ rm -rf {2}; exit 1; }}",
                    path, fs::file_size(build / name), shell_word(partial)),
        build / name);
  }
  run_script("run the recorder, whose build may need a newer system,",
             fmt::format("{0}/{2} 2>&1 | grep -q '^lmprof:' || {{ {0}/{2}; rm -r {0}; exit 1; }}; "
                         "if [ -d {1} ]; then rm -r {0}; else mv {0} {1}; fi",
                         shell_word(partial), shell_word(libraries_), kRecorder));
}

std::string Device::run_script(const std::string& what, const std::string& script,
                               const fs::path& input) const {
  const Finished done = try_script(script, input);
  if (done.exit_code != 0) fail(what, done);
  return done.output;
}

void Device::fail(const std::string& what, const Finished& done) const {
  const bool is_full = done.errors.find("No space left") != std::string::npos;
  throw std::runtime_error("can't " + what + " on " + url_ + ": " + done.error_line() + "." +
                           (is_full ? " Free some space there." : ""));
}

std::string Device::recorder_line(const std::string& folder, const std::vector<std::string>& flags,
                                  const std::vector<std::string>& command) const {
  std::string line = shell_word(folder + "/" + kRecorder) + " --escaped on";
  for (const std::string& flag : flags) line += " " + shell_word(flag);
  line += " --";
  for (const std::string& word : command) line += " " + escaped(word);
  return line;
}

}  // namespace lmprof::targets
