// glibc's fork frees the lock that dlsym takes, but not the one on the list of modules. The probe
// reads that list at every dlsym, so a child would hang where it would not without lmprof: if
// another thread of its parent was reading the list, or changing it.
#pragma once

namespace lmprof::probe {

// Does nothing with other C libraries, whose dlsym takes the same lock as the probe does.
void free_module_list_after_forks();

}  // namespace lmprof::probe
