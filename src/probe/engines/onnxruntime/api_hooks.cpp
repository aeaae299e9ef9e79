// Installs the hooks on ONNX Runtime's C API, by patching the runtime's table of functions itself.
// Hooking the function that hands the table out would be too late, since libraries fetch it in
// their constructors.
#include "probe/engines/onnxruntime/engine.h"
#include "probe/engines/onnxruntime/table_hooks.h"
#include "probe/hooks/module.h"
#include "probe/hooks/patcher.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::onnxruntime {
namespace {

void hook_table(void* get_api_base) {
  session().engine_processes.fetch_add(1);
  const Api* api = api_from(get_api_base);
  if (api == nullptr) return;
  const Module module = module_containing(api->table);
  if (!module.contains(api->table)) return;
  for (const std::span<const TableHook> hooks : {kSessionHooks, kRunHooks}) {
    for (const auto& [entry, hook] : hooks) {
      auto** slot = const_cast<void**>(api->table + static_cast<std::size_t>(entry));
      if ((*api)[entry] == nullptr || *slot != (*api)[entry]) continue;
      if (!module.write_slot(slot, own_thunk_for(hook, *slot)))
        return note("The system refused to let ONNX Runtime be hooked, so it was not observed.");
    }
  }
}

constexpr std::array kApiTable = {export_watch("OrtGetApiBase", hook_table)};

}  // namespace

constinit const HookTable kApiHooks = kApiTable;

}  // namespace lmprof::probe::onnxruntime
