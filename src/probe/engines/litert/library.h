// The hooks that go into LiteRT-LM's tables, and what is known about the release that holds them.
#pragma once

#include <cstddef>

#include "probe/hooks/hook.h"

namespace lmprof::probe::litert {

// In steps.cpp.
extern const Hook kPrefillHook;
extern const Hook kDecodeHook;
extern const Hook kDecodeLogitsHook;
extern const Hook kDecodeIntoHook;
extern const Hook kSampleHook;
// In tasks.cpp.
extern const Hook kLockedCallHook;
extern const Hook kLockedCallWithResultHook;
extern const Hook kUnlockHook;
extern const Hook kGetStateHook;
extern const Hook kSetStateHook;
// In models.cpp.
extern const Hook kSettingsHook;
extern const Hook kDeleteHook;
// In text.cpp.
extern const Hook kTokenizeHook;
extern const Hook kDetokenizeHook;
// In graphs.cpp.
extern const Hook kPlanHook;
// In xnnpack.cpp.
extern const Hook kXnnpackInitHook;
extern const Hook kXnnpackFreeHook;

// An executor's GetCurrentStep: how many tokens its session has, with one that is yet to be
// evaluated. -1 if it fails.
int length_of_session(const void* executor);

// Whether some copy of the library has executors that could not be hooked.
bool has_unknown_executors();

}  // namespace lmprof::probe::litert
