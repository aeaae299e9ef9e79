// Under emit_itt() and emit_nvtx(), PyTorch tells those APIs of every op and every record_function.
#pragma once

#include "probe/markers/marker.h"

namespace lmprof::probe::torch {

// Says what the probe has just seen begin on this thread by itself, so that it doesn't count twice.
void expect_echo(NameId name);

// False, with nothing done, unless the range is one of those.
bool begin_if_echo(markers::Marker& marker, const char* name);

}  // namespace lmprof::probe::torch
