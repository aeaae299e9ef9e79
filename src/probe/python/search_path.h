// Keeps the folder of the probe's Python hooks first on PYTHONPATH.
#pragma once

namespace lmprof::probe::python {

// The recorder sets PYTHONPATH, but a launcher may have changed it since. In a Python process, this
// puts the folder back in front.
void keep_hooks_on_path();

}  // namespace lmprof::probe::python
