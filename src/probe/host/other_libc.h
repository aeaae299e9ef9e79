// A static launcher has no hooks, so it may start a program for musl with glibc's probe preloaded.
// musl's loader then takes itself for the probe's C library, and refuses to run the program if a
// name is missing. So that probe needs no name that musl lacks, and there it does nothing.
#pragma once

namespace lmprof::probe::host {

bool runs_on_own_libc();

}  // namespace lmprof::probe::host
