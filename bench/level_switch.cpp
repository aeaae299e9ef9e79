// Lets a program under `lmprof record` take the probe's hooks out of their slots and put them back.
#include "probe/runtime/bridge.h"
#include "probe/validation/hook_switch.h"

// Call it first with the engine loaded, and its hooks in.
extern "C" [[gnu::visibility("default")]] void switch_hooks(bool are_in) {
  using namespace lmprof::probe;
  static const validation::HookSwitch kSwitch(*connect_to_probe());
  kSwitch.set(are_in ? Level::kKernel : Level::kOff);
}
