// Acme in the probe. This folder goes to src/probe/engines/acme.
#pragma once

#include "probe/engines/engine.h"

namespace lmprof::probe::acme {

extern const HookTable kHooks;
inline constexpr std::array kHookTables = {&kHooks};
inline constexpr Engine kEngine{.hooks = kHookTables};

}  // namespace lmprof::probe::acme
