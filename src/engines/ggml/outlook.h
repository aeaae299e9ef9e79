// What `doctor` expects of any program that runs on ggml's shared libraries.
#pragma once

#include "engines/engine.h"

namespace lmprof::engines::ggml {

// `has_phases` says that the probe also hooks the engine's own calls, and so sees its phases.
Outlook outlook_for(const ProgramFiles& program, const std::string& engine, bool has_phases);

// Whether the probe can hook the function: through a slot, or in a static build at its entry.
bool can_hook(const ProgramFiles& program, const std::string& symbol);

}  // namespace lmprof::engines::ggml
