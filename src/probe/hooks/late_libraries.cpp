// glibc's and Bionic's dlopen and dlsym find their caller by the return address, and with it
// $ORIGIN, RUNPATH and RTLD_NEXT. So no hook may run those calls itself. Under glibc, a new library
// tells the probe of itself instead: see __gmon_start__ in entry.cpp.
#include "probe/hooks/late_libraries.h"

#include <dlfcn.h>

#include "probe/hooks/entries/entries.h"
#include "probe/hooks/module.h"
#include "probe/hooks/patcher.h"
#include "probe/hooks/renamed_ggml.h"

namespace lmprof::probe {
namespace {

void on_dlsym(Call& call, void* handle, const char* symbol) {
  hook_new_modules();
  // A lookup with RTLD_NEXT is left alone. Its result depends on the caller, which is a wrapper
  // whose own function is hooked already.
  if (symbol == nullptr || handle == RTLD_NEXT) return;
  const char* name = without_ggml_prefix(symbol);
  const Hook* hook = find_hook(name);
  if (hook == nullptr || !hook->only_calls_from.empty()) return;
  if (hook->owner == Owner::kVulkanLoader ? module_containing(call.caller()).is_system_library()
                                          : hook->owner != Owner::kEngine)
    return;
  void* target = dlsym(handle, symbol);
  if (target != nullptr && !is_patched_entry(target) &&
      (name == symbol || admit_renamed_ggml(symbol, target)))
    call.answer(reinterpret_cast<std::intptr_t>(thunk_for(*hook, target)));
}

#if !defined(__GLIBC__) && !defined(__BIONIC__)
void on_dlopen(Call& call) {
  call.run();
  hook_new_modules();
}
#endif

constexpr std::array kLoaderTable = {
    host_hook<on_dlsym>("dlsym"),
#if !defined(__GLIBC__) && !defined(__BIONIC__)
    host_hook<on_dlopen>("dlopen"),
#endif
};

}  // namespace

constinit const HookTable kLoaderHooks = kLoaderTable;

}  // namespace lmprof::probe
