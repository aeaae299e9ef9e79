// Lists the hooked import slots, and points each at its hook or at the real function, by level.
#include "probe/validation/hook_switch.h"

#include <string_view>

namespace lmprof::probe::validation {

HookSwitch::HookSwitch(const CollectorApi& probe)
    : session_(probe.session), switch_entries_(probe.switch_entries) {
  const Module own = module_containing(reinterpret_cast<const void*>(probe.resolve_thunk));
  for_each_module([&](const Module& module) {
    module.for_each_slot([&](const char* symbol, void** address) {
      // OpenCL's hooks follow the level by themselves, and must see every queue.
      if (!own.contains(*address) || std::string_view(symbol).starts_with("cl")) return;
      const Hooked hooked = probe.resolve_thunk(*address);
      // Outer hooks are the validation library's own, and stay. So do those on the C library, which
      // are needed at every level.
      if (hooked.hook != nullptr && !hooked.hook->is_outer && hooked.hook->owner != Owner::kHost)
        slots_.push_back({module, address, *address, hooked});
    });
    return false;
  });
}

void HookSwitch::set(Level level) const {
  session_->level = level;
  if (switch_entries_ != nullptr) switch_entries_(level);
  for (const Slot& slot : slots_)
    slot.module.write_slot(slot.address,
                           slot.hooked.hook->level <= level ? slot.hook : slot.hooked.function);
}

}  // namespace lmprof::probe::validation
