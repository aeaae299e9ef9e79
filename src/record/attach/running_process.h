// What the recorder finds out about a running process before it touches it.
#pragma once

#include "abi/attachment.h"
#include "record/attach/process_memory.h"

namespace lmprof::record {

// Such as "process 4711 (llama-server)".
std::string name_of_process(pid_t pid);
std::vector<std::string> command_of_process(pid_t pid);
// Also true for one that its parent has yet to reap.
bool process_has_ended(pid_t pid);
bool has_attachable_engine(const std::vector<ProcessMapping>& mappings);

// Why the process can't be recorded now, as in "is being debugged by ...". Empty if it can.
std::string obstacle_in(pid_t pid);

// The probe that an earlier or the present recording has loaded into a process.
struct LoadedProbe {
  std::uint64_t entry;
  std::uint32_t version;
  abi::Presence presence;
  std::string session_file;  // a path to the descriptor that it keeps; empty if it has none yet
};
std::optional<LoadedProbe> probe_loaded_in(const ProcessMemory& memory);

// Takes the recorder's lock on a session's file. Throws Failure, naming `pid`, if another has it.
void lock_session(int file, pid_t pid);

// Checks that the process can be recorded, or throws Failure. Gives the file of the session that it
// or a descendant keeps from an earlier recording, locked, if there is one.
posix::Descriptor claim_process(pid_t pid);

}  // namespace lmprof::record
