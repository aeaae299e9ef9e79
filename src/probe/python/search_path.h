// Keeps the hooks that run as Python code within an interpreter's reach.
#pragma once

namespace lmprof::probe::python {

// The recorder puts them first on PYTHONPATH. This does so again in an interpreter whose launcher
// has changed that since.
void keep_hooks_on_path();

}  // namespace lmprof::probe::python
