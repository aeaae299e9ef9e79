#include "probe/engines/onnxruntime/hooks.h"

namespace lmprof::probe::onnxruntime {

constinit const HookTable kApiHooks;
constinit const HookTable kGenAiHooks;

}  // namespace lmprof::probe::onnxruntime
