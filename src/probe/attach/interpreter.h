// Starts and ends the Python hooks in an interpreter that is already running. Both functions wait
// for the GIL, and do nothing in a process without Python.
#pragma once

namespace lmprof::probe::python {

// `folder` is that of the probe. The hooks get the probe's functions from `find`.
void arrive(const char* folder, void* (*find)(const char* name));
void leave();

}  // namespace lmprof::probe::python
