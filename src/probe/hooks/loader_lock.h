// Keeps the child of a fork from hanging on the lock of glibc's list of modules.
//
// If another thread holds that lock during a fork, glibc leaves it locked in the child. A program's
// own dlsym doesn't need that lock. But the probe reads the list at every dlsym, so the child would
// hang only because of lmprof.
#pragma once

namespace lmprof::probe {

// Has the lock released in the child of each fork. Does nothing with other C libraries, whose dlsym
// takes the same lock as the probe does.
void free_module_list_after_forks();

}  // namespace lmprof::probe
