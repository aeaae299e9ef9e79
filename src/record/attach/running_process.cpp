// Reads a running process's state from /proc, and words why it can't be recorded.
#include "record/attach/running_process.h"

#include <algorithm>
#include <cstring>
#include <fstream>

#include "abi/protocol.h"
#include "abi/session.h"
#include "engines/all.h"
#include "record/common/failure.h"
#include "record/common/platform.h"
#include "record/common/process_tree.h"
#include "record/session/shared_session.h"
#include "sensors/files.h"

namespace lmprof::record {
namespace {

// The letter that `ps` shows, or 'X' if the process is gone.
char state_of(pid_t pid) {
  const std::string stat = sensors::text_or_empty(folder_of_process(pid) / "stat");
  const std::size_t name_end = stat.rfind(") ");
  return name_end != std::string::npos ? stat[name_end + 2] : 'X';
}

bool maps_file(const std::vector<ProcessMapping>& mappings, std::string_view start_of_name) {
  return std::ranges::any_of(mappings, [&](const ProcessMapping& mapping) {
    return mapping.file_name().starts_with(start_of_name);
  });
}

// The program may have put any file in that place, so nothing else is opened. And it must not be
// able to shrink the session, which would crash the recorder.
posix::Descriptor open_session(const std::string& path) {
  const posix::Descriptor found(open(path.c_str(), O_PATH | O_CLOEXEC));
  struct stat status {};
  if (fstat(found.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_size != abi::ring_offset(abi::kRingCount, 0)) {
    return {};
  }
  posix::Descriptor file(open(path_of_descriptor(found.get()).c_str(), O_RDWR | O_CLOEXEC));
  const int seals = fcntl(file.get(), F_GET_SEALS);
  const bool is_safe =
      kIsOnAndroid ? status.st_uid == geteuid() : seals > 0 && (seals & F_SEAL_SHRINK) != 0;
  std::uint64_t magic = 0;
  if (!is_safe || pread(file.get(), &magic, sizeof(magic), 0) < 0 || magic != abi::kSessionMagic)
    return {};
  return file;
}

std::string recorded_by(pid_t recorder) {
  return "is already being recorded, by " + name_of_process(recorder) + ". End that first";
}

}  // namespace

std::string name_of_process(pid_t pid) {
  const std::string name = sensors::text_or_empty(folder_of_process(pid) / "comm");
  return "process " + std::to_string(pid) + (name.empty() ? "" : " (" + name + ")");
}

std::vector<std::string> command_of_process(pid_t pid) {
  std::ifstream file(folder_of_process(pid) / "cmdline", std::ios::binary);
  std::vector<std::string> words;
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  // A program may have set a title, which would pass for its name with all its arguments.
  if (!words.empty() && words[0].find(' ') != std::string::npos)
    words[0] = sensors::text_or_empty(folder_of_process(pid) / "comm");
  return words;
}

bool process_has_ended(pid_t pid) {
  const char state = state_of(pid);
  return state == 'X' || (state == 'Z' && threads_of(pid).size() <= 1);
}

bool has_attachable_engine(const std::vector<ProcessMapping>& mappings) {
  return std::ranges::any_of(engines::all(), [&](const engines::Engine& engine) {
    return std::ranges::any_of(engine.attachable_libraries,
                               [&](const std::string& name) { return maps_file(mappings, name); });
  });
}

std::string obstacle_in(pid_t pid) {
  if (process_has_ended(pid)) return "is not running. `pgrep -a NAME` gives a program's id";
  if (const auto group = status_of(pid, "Tgid:"); group && *group != pid)
    return "is a thread. Give its process, " + std::to_string(*group);
  const std::vector<ProcessMapping> mappings = mappings_of(pid);
  if (mappings.empty()) {
    return status_of(pid, "Uid:") != geteuid()
               ? "belongs to another user. Run lmprof as that user, or with sudo"
               : "may not be inspected, as with a setuid program. Run lmprof with sudo";
  }
  if (const auto tracer = static_cast<pid_t>(status_of(pid, "TracerPid:").value_or(0))) {
    const std::string name = name_of_process(tracer);
    return name.ends_with("(lmprof-recorder)")
               ? recorded_by(tracer)
               : "is being debugged, by " + name + ". Detach that first";
  }
  if (state_of(pid) == 'T') return "is stopped. Let it go on first, with `kill -CONT`";
  if (maps_file(mappings, abi::kProbeFile))
    return "is already recorded: `lmprof record` started it. Use that recording";
  return {};
}

std::optional<LoadedProbe> probe_loaded_in(const ProcessMemory& memory) {
  const std::optional module = RemoteModule::around(memory, memory.code_of(abi::kAttachLibrary));
  const std::uint64_t address = module ? module->find(abi::kAttachmentSymbol) : 0;
  if (address == 0) return std::nullopt;
  const auto descriptor =
      memory.read<std::int32_t>(address + offsetof(abi::Attachment, descriptor));
  return LoadedProbe{
      module->find(abi::kAttachFunction), memory.read<std::uint32_t>(address),
      memory.read<abi::Presence>(address + offsetof(abi::Attachment, presence)),
      descriptor < 0
          ? ""
          : (folder_of_process(memory.pid()) / "fd" / std::to_string(descriptor)).string()};
}

void lock_session(int file, pid_t pid) {
  struct flock lock = abi::recorders_lock();
  if (fcntl(file, F_SETLK, &lock) == 0) return;
  if (fcntl(file, F_GETLK, &lock) != 0)
    throw Failure("--pid needs its shared memory in a file. Raise `ulimit -f`.");
  throw Failure(name_of_process(pid) + " " + recorded_by(lock.l_pid) + ".");
}

posix::Descriptor claim_process(pid_t pid) {
  if (!sensors::proc_shows_own_namespace())
    throw Failure("/proc doesn't show this container's processes. Mount it anew.");
  if (const std::string obstacle = obstacle_in(pid); !obstacle.empty())
    throw Failure(name_of_process(pid) + " " + obstacle + ".");
  for (const pid_t member : family_of(pid)) {
    const std::optional probe = probe_loaded_in(ProcessMemory(member));
    if (!probe || probe->version != abi::kSessionVersion) continue;
    posix::Descriptor file = open_session(probe->session_file);
    if (!file.is_open()) continue;
    lock_session(file.get(), member);
    return file;
  }
  return {};
}

}  // namespace lmprof::record
