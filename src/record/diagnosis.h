#pragma once

#include <string>
#include <vector>

#include "record/session_memory.h"

namespace lmprof::record {

// Why a recording of `program` holds no events, and what to do about it.
std::string explain_empty_recording(const std::string& program, const abi::SessionHeader& session);

std::string explain_empty_app(const abi::SessionHeader& session);

// A note for each kind of program that was started, but kept out of the recording.
std::vector<std::string> explain_missed_programs(const SessionMemory& session);

}  // namespace lmprof::record
