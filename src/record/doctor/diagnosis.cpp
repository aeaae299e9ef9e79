// Words the notes that explain an empty recording, a missed program or a process left running.
#include "record/doctor/diagnosis.h"

#include <algorithm>

#include "abi/protocol.h"
#include "engines/all.h"
#include "record/common/process_tree.h"
#include "sensors/files.h"

namespace lmprof::record {
namespace {

constexpr std::size_t kMaxListed = 8;

constexpr char kUseSharedBuild[] =
    "a build with shared libraries (with CMake, -DBUILD_SHARED_LIBS=ON), or link "
    "liblmprof.a (see docs/tasks/markers.md).";

// The text of a note, after the program's name. Empty for an entry that needs no note.
std::string explain(abi::Missed why) {
  switch (why) {
    case abi::Missed::kNotHeardFrom:
      return " was not recorded, since lmprof's probe did not report from it. That happens with a "
             "setuid program, and in a container that shares neither /proc, /tmp nor the network. "
             "If it runs an engine, put lmprof after it, or inside the container.";
    case abi::Missed::kStatic:
      return std::string(
                 " is statically linked, so lmprof's probe could not be loaded into it. Use ") +
             kUseSharedBuild;
    case abi::Missed::kWithoutVariables:
      return std::string(" was started without LD_PRELOAD or ") + abi::kSessionVariable +
             ", so it was not recorded. If it runs an engine, pass those variables on.";
    case abi::Missed::kOtherLmprof:
      return " ran under another lmprof, so its work is in that trace and not in this one.";
    case abi::Missed::kOtherLibc:
      return " is built for another C library than lmprof's probe, so it was not recorded. For "
             "musl, "
             "`scripts/build --for musl` makes a probe that lmprof then uses.";
    case abi::Missed::kOtherProcessor:
      return " is a 32-bit program, or is built for another processor, so it was not recorded.";
    case abi::Missed::kProbeOutOfReach:
      return " could not read lmprof's probe, so it was not recorded. If it runs an engine in a "
             "container, put lmprof inside that.";
    case abi::Missed::kLittleAddressSpace:
      return " was not recorded, since its `ulimit -v` or `ulimit -d` is under 128 MiB, and the "
             "probe "
             "would have taken too much of that.";
    default:
      return {};
  }
}

}  // namespace

std::string explain_empty_recording(const std::string& program, const abi::SessionHeader& session) {
  const std::string name = std::filesystem::path(program).filename();
  const bool sees_gpus = session.hooks == abi::Level::kKernel;
  const std::string level = sees_gpus ? "" : " GPU work is recorded only at --level kernel.";
  if (session.engine_processes > 0) {
    return "An engine or a GPU library was there, but nothing was loaded or evaluated. Check the "
           "command's own output and arguments." +
           level;
  }
  if (session.processes > 0 && name.starts_with("python")) {
    return "No engine, no marker and no GPU work was found in " + name + "." + level +
           " lmprof can't see " +
           engines::names_of_those([](const auto& engine) { return engine.is_seen_in_python; },
                                   "or") +
           " in a Python that is started with -E, -I or -S, or has no ctypes module.";
  }
  if (session.processes > 0) {
    return "No engine, no marker and no GPU work was found in " + name +
           " or the processes it started." + level + " lmprof sees " +
           engines::names_of_those(
               [](const auto& engine) { return engine.is_seen_through_library; }, "and") +
           " through their libraries. For one that is linked in, see "
           "docs/engines/static-builds.md, or use " +
           kUseSharedBuild +
           " If a launcher clears the environment or leaves the engine in the background, put "
           "lmprof after it.";
  }
  return "lmprof's probe was not loaded into " + name +
         ". That happens with setuid programs and with those built for another architecture or C "
         "library. Record the engine's own program directly.";
}

std::vector<std::string> explain_missed_programs(const abi::SessionHeader& session,
                                                 bool was_killed) {
  std::vector<std::string> notes;
  for (const abi::MissedProgram& program : session.missed_programs.entries) {
    // The program may have been killed before its probe could start.
    if (was_killed && program.why == abi::Missed::kNotHeardFrom) continue;
    const std::string reason = explain(program.why);
    const std::string note = std::string(program.name()) + reason;
    if (!reason.empty() && notes.size() < kMaxListed && std::ranges::count(notes, note) == 0)
      notes.push_back(note);
  }
  return notes;
}

std::vector<std::string> explain_outliving_processes(const std::set<pid_t>& pids) {
  std::vector<std::string> notes;
  for (const pid_t pid : pids) {
    if (notes.size() == kMaxListed) break;
    const std::string name = sensors::text_or_empty(folder_of_process(pid) / "comm");
    notes.push_back("Process " + std::to_string(pid) + (name.empty() ? "" : " (" + name + ")") +
                    " outlived the command, and its later work was not recorded. Keep it in the "
                    "foreground, or `wait` for it.");
  }
  return notes;
}

std::string explain_empty_app(const abi::SessionHeader& session) {
  if (session.processes == 0)
    return "The app did not load lmprof's probe. That takes Android 11 or later, and a 64-bit app.";
  return "The app ran no engine that lmprof can see. Make it generate while the recording runs, "
         "and build it with the engine's shared libraries.";
}

}  // namespace lmprof::record
