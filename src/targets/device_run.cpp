// The shell scripts that create, examine, stop and remove a run on a device. They keep to what
// POSIX shells share with Android's, and to one line, which every login shell can pass on.
#include "targets/device_run.h"

#include <fmt/format.h>

#include <cstdlib>
#include <sstream>
#include <stdexcept>

namespace lmprof::targets {
namespace {

// A process id in a file may have gone to another process, as after a restart. So it counts only if
// that process has the run's pid file among its arguments, as the recorder and its shell do.
constexpr char kDefinitions[] =
    R"sh(files=$run; as=; )sh"
    R"sh(if [ -s "$run/app" ]; then as="run-as $(cat "$run/app")"; files=lmprof-$name; fi; )sh"
    R"sh(is_ours() { case $(cat "/proc/$1/cmdline") in *"$name/pid"*) ;; *) false;; esac; }; )sh"
    R"sh(is_running() { { is_ours "$(cat "$run/shell")" || is_ours "$($as cat "$files/pid")"; )sh"
    R"sh(} 2> /dev/null; }; )sh"
    R"sh(send() { { recorder=$($as cat "$files/pid") && is_ours "$recorder" && )sh"
    R"sh($as kill "-$1" "$recorder"; } 2> /dev/null; }; interrupt() { send INT; }; )sh"
    R"sh(is_full() { [ "$(stat -f -c %a "$run")" -lt 256 ]; } 2> /dev/null; )sh"
    R"sh(boot() { cat /proc/sys/kernel/random/boot_id 2> /dev/null; }; )sh";

// Whether the run is running is asked first, so that the rest is final if it is not.
constexpr char kPrintState[] =
    R"sh(exec 2> /dev/null; echo; if cd "$run"; then echo lmprof-exists=; )sh"
    R"sh(is_running && echo lmprof-running=; )sh"
    R"sh(for file in status.* app-ended.*; do )sh"
    R"sh([ -e "$file" ] && echo "lmprof-${file%.*}=${file#*.}"; done; )sh"
    R"sh(if [ "$(cat boot)" != "$(boot)" ]; then echo lmprof-restarted=; )sh"
    R"sh($as test -d "$files" || [ "$(getprop sys.user.0.ce_available)" = true ] || )sh"
    R"sh(echo lmprof-locked=; fi; )sh"
    R"sh(if is_full || [ -e was-full ]; then echo lmprof-full=; fi; )sh"
    R"sh(if [ -s stdout ] || [ -s stderr ]; then echo lmprof-output=; fi; )sh"
    R"sh(echo "lmprof-app=$(cat app)"; echo "lmprof-bytes=$($as stat -c %s "$files/trace")"; )sh"
    R"sh(fi; echo lmprof-answered=)sh";

// The script around a recording. If the connection drops, the rest of the output goes to files.
// In some releases `cat` is a part of Android's shell, so its SIGPIPE needs a subshell to end.
constexpr char kKeepRunning[] =
    R"sh(trap '' HUP; echo $$ > "$run/shell" || exit; )sh"
    R"sh({{ {{ cd {working} && {{ {record}; }}; mv "$run/status" "$run/status.$?"; }} )sh"
    R"sh(2>&1 >&3 3>&- | {{ (cat) 2> /dev/null || cat > "$run/stderr"; }} >&2; }} 3>&1 | )sh"
    R"sh({{ (cat) 2> /dev/null || cat > "$run/stdout"; }}; exit)sh";

// An experiment's run, which has a log, is never fetched later. Its shell has its path among its
// arguments, and removes it at the end unless the device restarts first. This script then does.
constexpr char kListRuns[] =
    R"sh(exec 2> /dev/null; echo; for run in "{}"/runs/*; do )sh"
    R"sh([ -e "$run/shell" ] && echo "lmprof-run ${{run##*/}}"; [ -e "$run/log" ] || continue; )sh"
    R"sh(case $(cat /proc/[0-9]*/cmdline) in *"${{run##*/}}"*) ;; *) rm -rf "$run";; esac; done)sh";

bool is_run_name(const std::string& name) {
  return !name.empty() && name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

}  // namespace

DeviceRun::DeviceRun(const Target& target, std::string name)
    : target_(&target), name_(std::move(name)) {
  if (!is_run_name(name_))
    throw std::runtime_error("'" + name_ + "' is not the name of a run. Give the one that lmprof " +
                             "printed, which is a hexadecimal number.");
}

std::vector<DeviceRun> DeviceRun::all_on(const Target& target) {
  std::istringstream words(
      run_quietly(target.shell(fmt::format(kListRuns, target.own_folder()))).output);
  std::vector<DeviceRun> runs;
  for (std::string word; words >> word;) {
    if (word == "lmprof-run" && words >> word && is_run_name(word)) runs.emplace_back(target, word);
  }
  return runs;
}

std::vector<std::string> DeviceRun::shell(const std::string& script) const {
  return target_->shell(fmt::format(R"(name={}; run="{}/runs/$name"; {}{})", name_,
                                    target_->own_folder(), kDefinitions, script));
}

Finished DeviceRun::create(const std::string& app) const {
  // The boot's id goes through `cat`, which names the cause if it can't write.
  // Without fsync, a sudden restart could lose the name of the app that has the probe.
  const std::string name_app =
      "echo " + shell_word(app) + " > app && { fsync app 2> /dev/null; true; }";
  return try_script(
      fmt::format(R"sh(umask 077; mkdir -p "$run" && cd "$run" && touch status && )sh"
                  R"sh(echo "$(boot)" | cat > boot && {} || {{ rm -rf "$run"; exit 1; }})sh",
                  app.empty() ? "true" : name_app));
}

std::vector<std::string> DeviceRun::recording_shell(const std::string& script) const {
  return shell(fmt::format(kKeepRunning, fmt::arg("working", target_->working_folder()),
                           fmt::arg("record", script)));
}

RunState DeviceRun::state() const {
  const Finished done = try_script(kPrintState);
  std::map<std::string, std::string> facts = done.facts();
  if (!facts.contains("answered")) return {.failure = done};
  const auto number = [&](const char* key) {
    return facts.contains(key) ? std::optional(std::atoi(facts[key].c_str())) : std::nullopt;
  };
  return {.exists = facts.contains("exists"),
          .is_running = facts.contains("running"),
          .has_restarted = facts.contains("restarted"),
          .is_locked = facts.contains("locked"),
          .is_storage_full = facts.contains("full"),
          .has_later_output = facts.contains("output"),
          .exit_code = number("status"),
          .trace_bytes = std::strtoull(facts["bytes"].c_str(), nullptr, 10),
          .app = facts["app"],
          .ended_app_pid = number("app-ended")};
}

// The `echo` ends the loop if the connection drops.
void DeviceRun::await_end() const { try_script("while is_running && echo; do sleep 0.5; done"); }

void DeviceRun::end() const { try_script("while is_running; do interrupt; sleep 0.2; done"); }

// `run-as` fails if the app has been uninstalled, which has removed its files too.
bool DeviceRun::remove() const {
  return try_script(R"($as rm -rf "$files"; rm -rf "$run" && echo && echo lmprof-removed=)")
      .facts()
      .contains("removed");
}

std::string_view MarkedOutput::take(std::string_view piece) {
  for (; last_bytes_ != kMark && !piece.empty(); piece.remove_prefix(1)) {
    if (last_bytes_.size() == kMark.size()) last_bytes_.erase(0, 1);
    last_bytes_ += piece.front();
  }
  return piece;
}

}  // namespace lmprof::targets
