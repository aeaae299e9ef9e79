// A library loaded late is entered through dlsym, so that is where the probe learns of it, and
// where it hands out hooks to callers that have no slot to patch, such as ctypes.
#pragma once

namespace lmprof::probe {

void* dlsym_hook();
void* real_dlsym();

}  // namespace lmprof::probe
