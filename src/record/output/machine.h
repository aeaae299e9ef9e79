// Writes what a trace says about the machine that it was recorded on.
#pragma once

#include "trace/writer.h"

namespace lmprof::record {

std::string processor_name();

// Describes the device, and copies the environment variables that bear on speed and no others.
// Those and the usable CPUs are of process `pid`, or with 0 of this one.
void write_machine_properties(trace::Writer& writer, int pid);

}  // namespace lmprof::record
