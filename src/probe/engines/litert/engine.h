// Support for LiteRT-LM. Its library exports only a C API, whose calls hand the work to another
// thread. So all but loading is seen through the virtual tables of its classes.
#pragma once

#include "probe/engines/engine.h"

namespace lmprof::probe::litert {

extern const HookTable kLibraryHooks;
extern const HookTable kLoadHooks;
extern const HookTable kScoringHooks;
inline constexpr std::array kHookTables = {&kLibraryHooks, &kLoadHooks, &kScoringHooks};

void arrive();
void leave();

inline constexpr Engine kEngine{.hooks = kHookTables, .arrive = arrive, .leave = leave};

}  // namespace lmprof::probe::litert
