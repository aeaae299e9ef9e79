// Writes the start of every trace: when it began, the command, the level, and the machine.
#pragma once

#include <string>
#include <vector>

#include "record/common/probe_clock.h"
#include "trace/writer.h"

namespace lmprof::record {

// Secrets in `command` are masked. `pid` is given for a process that was already running.
void write_trace_start(trace::Writer& writer, const std::vector<std::string>& command,
                       const char* level, const ProbeClock& clock, int pid = 0);

}  // namespace lmprof::record
