// The probe's side of the hooks that run as Python code, which lie beside this file.
#pragma once

namespace lmprof::probe::python {

// The recorder puts the hooks first on PYTHONPATH. This does so again in an interpreter whose
// launcher has changed that since.
void keep_hooks_on_path();

// One of the functions that _lmprof/probe.py declares, or null.
void* find_function(const char* name);

}  // namespace lmprof::probe::python
