// Takes the probe's hooks out of every slot, and puts them back. With them out, the engine runs
// exactly the code that it runs without lmprof.
#pragma once

#include <string_view>
#include <vector>

#include "probe/hooks/module.h"

namespace lmprof::bench {

class HookSwitch {
 public:
  HookSwitch() {
    probe::Module own;
    probe::for_each_module([&](const probe::Module& module) {
      if (std::string_view(module.path()).ends_with("liblmprof-probe.so")) own = module;
      return false;
    });
    probe::for_each_module([&](const probe::Module& module) {
      if (module.path() == own.path()) return false;
      module.for_each_slot([&](const char* symbol, void** slot) {
        if (own.contains(*slot))
          slots_.push_back({module, slot, *slot, probe::find_anywhere(symbol)});
      });
      return false;
    });
  }

  bool found_hooks() const { return slots_.size() > 1; }

  // Writes every slot either way, so that both sides start from the same cold state.
  void set(bool hooked) const {
    for (const Slot& slot : slots_)
      slot.module.write_slot(slot.address, hooked ? slot.hook : slot.real);
  }

 private:
  struct Slot {
    probe::Module module;
    void** address;
    void* hook;
    void* real;
  };
  std::vector<Slot> slots_;
};

}  // namespace lmprof::bench
