// Operations on the machine that runs an experiment: cooling, checking files and copying builds.
#include "experiment/harness/testbed.h"

#include <fmt/format.h>

#include <sstream>

#include "targets/interrupts.h"
#include "targets/local.h"

namespace lmprof::harness {

using targets::shell_word;

Testbed::Testbed(const std::optional<std::string>& url, const Command& command,
                 const std::string& argv0)
    : name_(url.value_or("this machine")) {
  if (url) {
    device_.emplace(*url, targets::program_of(command.words), argv0);
  } else {
    recorder_ = targets::own_recorder(argv0);
  }
}

std::string Testbed::output_of(const std::string& what, const std::string& script) const {
  if (device_)
    return device_->run_script(what, "cd " + device_->target().working_folder() + "; " + script);
  const targets::Finished done = targets::run_quietly({"sh", "-c", script});
  if (done.exit_code != 0)
    throw std::runtime_error("can't " + what + ": " + done.error_line() + ".");
  return done.output;
}

std::optional<double> Testbed::temperature() const {
  const std::string recorder =
      device_ ? device_->libraries() + "/" + targets::kRecorder : recorder_.string();
  Command query{targets::recorder_flags({})};
  query.words.insert(query.words.begin(), recorder);
  query.words.insert(query.words.end(), {"--temperature", "on", "--"});
  const std::string output = output_of("read the temperature", query.typed());
  const std::string marker = "lmprof-celsius ";
  const std::size_t place = output.rfind(marker);
  if (place == std::string::npos) return std::nullopt;
  return std::stod(output.substr(place + marker.size()));
}

void Testbed::cool(const Conditions& conditions, Progress& progress) const {
  constexpr std::chrono::minutes kLongestStall{3};
  constexpr double kFall = 0.5;
  if (!conditions.cool_to_c) return;
  double lowest = std::numeric_limits<double>::infinity();
  auto last_fall = std::chrono::steady_clock::now();
  for (;; targets::sleep_unless_interrupted(1)) {
    const std::optional<double> celsius = temperature();
    if (!celsius) {
      throw std::runtime_error("can't wait for " + name_ +
                               " to cool, since no temperature can be read there. Leave the "
                               "temperature out, or see `lmprof doctor`.");
    }
    if (*celsius <= *conditions.cool_to_c) return;
    progress.show(fmt::format("cooling from {:g} to {:g} C", *celsius, *conditions.cool_to_c));
    if (*celsius <= lowest - kFall) {
      lowest = *celsius;
      last_fall = std::chrono::steady_clock::now();
    } else if (std::chrono::steady_clock::now() - last_fall > kLongestStall) {
      throw std::runtime_error(
          fmt::format("{} stays at {:g} C, and won't cool to {:g} C. Choose a higher temperature.",
                      name_, *celsius, *conditions.cool_to_c));
    }
  }
}

FileVersions Testbed::stamps(const std::vector<std::string>& names) const {
  const std::string marker = "lmprof-stamp ";
  std::istringstream lines(output_of(
      "look at the command's files",
      "for name in " + Command{names}.typed() +
          R"sh(; do file=$name; [ -f "$file" ] || file=$(command -v "$name"); if [ -f "$file" ]; )sh"
          R"sh(then printf 'lmprof-stamp %s|%s\n' "$(stat -Lc '%s %y' "$file")" "$name"; fi; done)sh"));
  FileVersions stamps;
  for (std::string line; std::getline(lines, line);) {
    const std::size_t bar = line.find('|');
    if (line.starts_with(marker) && bar != std::string::npos)
      stamps[line.substr(bar + 1)] = line.substr(marker.size(), bar - marker.size());
  }
  return stamps;
}

std::string Testbed::deploy(const std::filesystem::path& folder, const std::string& id) {
  if (!device_) return folder;
  std::string there = device_->own_folder() + "/builds/" + id;
  if (deployed_.contains(id)) return there;
  if (device_->try_script("test -d " + shell_word(there)).exit_code != 0) {
    // Unpack under a temporary name, so that a partial copy is never taken for a build.
    const std::string partial = shell_word(there + ".part");
    std::vector<std::string> words = device_->target().shell(
        fmt::format("umask 077; rm -rf {0} && mkdir -p {0} && tar -xf - -C {0}", partial));
    words.insert(
        words.begin(),
        {"sh", "-c", R"(folder=$1; shift; { tar -cf - -C "$folder" . || kill $$; } | "$@")", "sh",
         folder});
    if (const targets::Finished done = targets::run_quietly(words); done.exit_code != 0) {
      throw std::runtime_error("can't copy a build to " + name_ + ": " + done.error_line() +
                               ". It needs tar, and room in " + device_->own_folder() + "/builds.");
    }
    device_->run_script("keep a build", "mv " + partial + " " + shell_word(there));
  }
  deployed_.insert(id);
  return there;
}

Testbed::Address Testbed::reach(const Address& there) {
  return device_ ? Address{"127.0.0.1", device_->target().forward(there.host, there.port)} : there;
}

}  // namespace lmprof::harness
