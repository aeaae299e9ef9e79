// Makes the probe for glibc harmless inside a program for musl.
//
// A static launcher has no hooks, so it may start such a program with the wrong probe preloaded.
// musl's loader then binds the probe to musl, and refuses to run the program if a symbol is
// missing. So the probe for glibc imports no symbol that musl lacks, and does nothing if it finds
// itself on musl.
#pragma once

namespace lmprof::probe::host {

bool runs_on_own_libc();

}  // namespace lmprof::probe::host
