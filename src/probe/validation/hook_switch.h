// Takes the probe's hooks out of their slots, and puts them back. With them out, the engine runs
// the code that it runs without lmprof.
#pragma once

#include <vector>

#include "probe/hooks/hook.h"
#include "probe/hooks/module.h"
#include "probe/runtime/collector_api.h"

namespace lmprof::probe::validation {

class HookSwitch {
 public:
  // Finds the slots that are hooked now. No module may be unloaded while this is in use.
  explicit HookSwitch(const CollectorApi& probe);

  // Installs the hooks of that level and removes the others. It writes every slot, so that each
  // level starts with equally cold caches.
  void set(Level level) const;

 private:
  struct Slot {
    Module module;
    void** address;
    void* hook;
    Hooked hooked;
  };

  abi::SessionHeader* session_;
  void (*switch_entries_)(Level);
  std::vector<Slot> slots_;
};

}  // namespace lmprof::probe::validation
