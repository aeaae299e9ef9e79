// The notes that tell the user why a recording is empty or missed a program, and what to do about
// it.
#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

#include "record/session/session_memory.h"

namespace lmprof::record {

// Why a recording of `program` holds no events, and what to do about it.
std::string explain_empty_recording(const std::string& program, const abi::SessionHeader& session);

std::string explain_empty_app(const abi::SessionHeader& session);

// A note for each program that was started but not recorded, up to a limit.
std::vector<std::string> explain_missed_programs(const abi::SessionHeader& session,
                                                 bool was_killed);

// A note for each process that was still running when the recording ended, up to a limit.
std::vector<std::string> explain_outliving_processes(const std::set<pid_t>& pids);

}  // namespace lmprof::record
