#pragma once

#include "probe/hooks/hook.h"

namespace lmprof::probe::llama {

extern const HookTable kLoadingHooks;
extern const HookTable kEvaluationHooks;
extern const HookTable kBatchExtHooks;
extern const HookTable kSamplingHooks;
extern const HookTable kTextHooks;
extern const HookTable kSettingsHooks;

}  // namespace lmprof::probe::llama
