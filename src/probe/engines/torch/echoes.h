// Keeps PyTorch's ops from counting twice. Under emit_itt() and emit_nvtx(), PyTorch also reports
// each op and each record_function as an ITT or NVTX range. Such a range is an "echo" of what the
// probe's own callback has just seen.
#pragma once

#include "probe/markers/marker.h"

namespace lmprof::probe::torch {

// Says that the probe's callback has just seen `name` begin on this thread, so that a range of that
// name is left out.
void expect_echo(NameId name);

// Begins the marker for a range that came from PyTorch: it is left out if it is an echo, and
// otherwise becomes an op or a range. False for any other range.
bool begin_if_echo(markers::Marker& marker, const char* name);

}  // namespace lmprof::probe::torch
