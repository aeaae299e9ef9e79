// Keeps the sorted list of hooks, and patches the import slots of each newly loaded module.
#include "probe/hooks/patcher.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>

#include <array>
#include <cstring>
#include <utility>

#include "probe/hooks/entries/entries.h"
#include "probe/hooks/loader_counters.h"
#include "probe/hooks/loader_lock.h"
#include "probe/hooks/module.h"
#include "probe/hooks/renamed_ggml.h"
#include "probe/hooks/stubs.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/late_start.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe {
namespace {

constexpr std::size_t kMaxHooks = 512;
constexpr std::size_t kFilteredLetters = 8;
constexpr std::size_t kMaxModules = 4096;
constexpr std::string_view kRefused =
    "The system refused to let a hook be installed, so some calls were not observed.";

// The results of patch_if_unchanged. All are nonzero, which makes dl_iterate_phdr stop after the
// first module.
enum Attempt : int { kPatched = 1, kTryAgain, kIsBeingPatched };

// Written before any hook that reads them can run.
std::array<const Hook*, kMaxHooks> hook_storage;
std::span<const Hook*> hooks;
std::span<const Hook*> export_watches;  // at the end of the same storage
std::array<bool, 8192> starts_a_hooked_name;
std::size_t startup_module_count = 0;
Module outer_module;  // the library that holds the outer hooks

struct PatchedSlot {
  void** slot;
  void* before;
  void* thunk;
};

// Guarded by `scanning`.
std::array<PatchedSlot, 4096> slots_to_restore;  // only after a late start
std::size_t slots_to_restore_count = 0;
std::atomic_flag scanning;
std::array<Module, kMaxModules> module_storage;
std::span<Module> modules;
std::size_t patched_module_count = 0;
unsigned long long seen_unloads = 0;
// An unload may leave one definition of two, or free a thunk, so such a slot gets another try.
bool gave_up_on_a_slot = false;

// The loader's count of loads at the last scan. It starts at ~0, because musl counts only loads by
// dlopen, and so may well report zero.
std::atomic<unsigned long long> seen_loads = ~0ULL;
std::atomic_flag found_engine;
std::atomic<std::size_t> patched_engine_slots = 0;

// A hash of a symbol's first letters, for starts_a_hooked_name. That filter rules out nearly all of
// an engine's thousands of slots without a search.
std::size_t start_of(const char* symbol) {
  std::size_t hash = 0;
  for (std::size_t place = 0; place < kFilteredLetters && symbol[place] != '\0'; ++place)
    hash = hash * 31 + static_cast<unsigned char>(symbol[place]);
  return hash % starts_a_hooked_name.size();
}

// The symbol's address, if exactly one loaded module defines it. Otherwise null.
void* only_definition(const char* symbol) {
  void* only = nullptr;
  for (const Module& module : modules) {
    void* address = module.find_export(symbol);
    if (address != nullptr && only != nullptr) return nullptr;
    if (address != nullptr) only = address;
  }
  return only;
}

// What the loader would bind a slot to that it has not bound yet. Null where that is uncertain.
void* resolve_lazy_slot(const Module& caller, const Hook& hook, const char* symbol) {
  // dlsym may have several definitions: in libdl, in libc, and in a sanitizer or a GL overlay. So
  // this takes the one that the probe itself is bound to.
  if (hook.symbol == "dlsym") return reinterpret_cast<void*>(&dlsym);
  // A library may bring its own C++ runtime, and __cxa_begin_catch must go to the same runtime as
  // the rest of the catch. So a runtime's function is resolved only if there is no choice.
  // After a late start, it is not known which modules are global either.
  if (hook.owner == Owner::kHost || starts_late) return only_definition(symbol);
  for (const Module& module : modules.first(std::min(startup_module_count, modules.size()))) {
    if (void* address = module.find_export(symbol)) return address;
  }
  void* own = caller.find_export(symbol);
  return own != nullptr ? own : only_definition(symbol);
}

bool patch_slot(const Module& module, const PatchedSlot& patch) {
  if (starts_late) {
    if (slots_to_restore_count == slots_to_restore.size()) return false;
    slots_to_restore[slots_to_restore_count++] = patch;
  }
  return module.write_slot(patch.slot, patch.thunk);
}

// A class may inherit the method from another module.
void patch_virtual_table(const Module& module, const Hook& hook) {
  const std::span table = module.find_bytes(hook.virtual_table);
  auto** slots = reinterpret_cast<void**>(const_cast<std::uint8_t*>(table.data()));
  for (void*& slot : std::span(slots, table.size() / sizeof(void*))) {
    const bool holds_method =
        slot != nullptr && std::ranges::any_of(modules, [&](const Module& owner) {
          return owner.contains(slot) && owner.find(hook.symbol.data()) == slot;
        });
    if (holds_method && !is_patched_entry(slot) &&
        !patch_slot(module, {&slot, slot, thunk_for(hook, slot)}))
      note(kRefused);
  }
}

void follow_exports(const Module& module) {
  for (const Hook* hook : hooks) {
    if (hook->virtual_table != nullptr) patch_virtual_table(module, *hook);
  }
  for (const Hook* watch : export_watches) {
    if (void* function = module.find(watch->symbol.data())) watch->on_export(function);
  }
}

void patch_imports(const Module& module, const Module& probe) {
  module.for_each_slot([&](const char* symbol, void** slot) {
    const char* name = without_ggml_prefix(symbol);
    if (!starts_a_hooked_name[start_of(name)]) return;
    const Hook* hook = find_hook(name);
    if (hook == nullptr) return;
    if (!hook->only_calls_from.empty() && !module.is_static_program() &&
        std::string_view(module.path()).find(hook->only_calls_from) == std::string_view::npos) {
      return;
    }
    if (hook->owner == Owner::kVulkanLoader && module.is_system_library()) return;
    void* const before = __atomic_load_n(slot, __ATOMIC_RELAXED);
    void* target = before;
    if (target == nullptr || probe.contains(target) || outer_module.contains(target)) return;
    // An unbound slot points back into its own module, at the stub that calls the loader.
    const bool is_unbound = module.contains(target) && target != module.find(symbol);
    if (is_unbound && !hook->superseded_version.empty() &&
        module.version_asked_by(slot) == hook->superseded_version)
      return;
    if (is_unbound) target = resolve_lazy_slot(module, *hook, symbol);
    gave_up_on_a_slot |= target == nullptr && hook->owner != Owner::kHost;
    if (target == nullptr || is_patched_entry(target) ||
        (name != symbol && !admit_renamed_ggml(symbol, target)))
      return;
    if (hook->needs_slot_of != nullptr && calls_ggml_directly(module, hook->needs_slot_of)) return;
    if (hook->owner == Owner::kEngine) ++patched_engine_slots;
    void* const thunk = thunk_for(*hook, target);
    gave_up_on_a_slot |= thunk == target;
    if (!patch_slot(module, {slot, before, thunk}) && hook->owner != Owner::kHost) note(kRefused);
  });
}

bool is_loaded(const void* function) {
  return std::ranges::any_of(modules,
                             [&](const Module& module) { return module.contains(function); });
}

void free_thunks_of_unloaded_modules() {
  free_stubs_unless(is_loaded);
  for (const Hook* hook : hooks) {
    if (hook->targets == nullptr) continue;
    for (std::atomic<void*>& entry : *hook->targets) {
      void* target = entry.load();
      if (target != nullptr && !is_loaded(target)) entry.compare_exchange_strong(target, nullptr);
    }
  }
}

void patch_new_modules(const LoaderCounters& counters) {
  std::size_t count = 0;
  Module probe;
  for_each_module([&](const Module& module) {
    if (module.contains(&module_storage)) probe = module;
    module_storage[count++] = module;
    return count == kMaxModules;
  });
  modules = {module_storage.data(), count};
  if (startup_module_count == 0) startup_module_count = count;
  std::size_t first_new = std::min(patched_module_count, count);
  if (counters.unloads != seen_unloads) {
    free_thunks_of_unloaded_modules();
    unload_epoch.fetch_add(1, std::memory_order_relaxed);
    first_new = std::min(first_new, count - most_loaded_since(seen_loads, counters, count));
    if (std::exchange(gave_up_on_a_slot, false) ||
        std::ranges::any_of(modules.subspan(first_new), &Module::is_filter))
      first_new = 0;
    patched_module_count = 0;
    seen_unloads = counters.unloads;
  }
  for (std::size_t place = patched_module_count; place < count; ++place) {
    const Module& module = modules[place];
    if (module.contains(&module_storage)) continue;
    follow_exports(module);
    // Reading all slots again would take milliseconds, and often in the first prompt.
    if (place >= first_new) patch_imports(module, probe);
  }
  patched_module_count = count;
  seen_loads.store(counters.loads);
}

// Runs inside dl_iterate_phdr, which keeps modules from being added or unmapped.
int patch_if_unchanged(dl_phdr_info* info, std::size_t info_bytes, void* data) {
  const LoaderCounters counters = counters_in(*info, info_bytes);
  if (counters.loads != *static_cast<unsigned long long*>(data)) return kTryAgain;
  // Nobody waits for `scanning`, so holding it across the loader's calls can't deadlock.
  if (scanning.test_and_set()) return kIsBeingPatched;
  patch_new_modules(counters);
  scanning.clear();
  return kPatched;
}

// The first hook whose symbol is not before this one. `hooks` is sorted by symbol, with an outer
// hook after the one that it wraps.
auto first_hook_from(std::string_view symbol) {
  return std::lower_bound(
      hooks.begin(), hooks.end(), symbol,
      [](const Hook* hook, std::string_view name) { return hook->symbol < name; });
}

// The hook's thunk for that copy of its function. Null once all kMaxCopies are in use.
void* typed_thunk_for(const Hook& hook, void* target) {
  Targets& targets = *hook.targets;
  for (std::size_t copy = 0; copy < kMaxCopies; ++copy) {
    if (targets[copy].load() == target || hook.thunk(copy) == target) return hook.thunk(copy);
  }
  for (std::size_t copy = 0; copy < kMaxCopies; ++copy) {
    void* entry = nullptr;
    if (targets[copy].compare_exchange_strong(entry, target) || entry == target) {
      return hook.thunk(copy);
    }
  }
  return nullptr;
}

}  // namespace

void install_hooks(std::span<const HookTable* const> tables, const HookTable* outer) {
  std::size_t count = 0;
  std::size_t first_watch = kMaxHooks;
  const auto add = [&](const HookTable& table) {
    for (const Hook& hook : table) {
      if (hook.level > session().hooks || count == first_watch) continue;
      if (hook.is_wanted != nullptr && !hook.is_wanted()) continue;
      if (hook.on_export != nullptr) {
        hook_storage[--first_watch] = &hook;
        continue;
      }
      hook_storage[count++] = &hook;
      starts_a_hooked_name[start_of(hook.symbol.data())] = true;
    }
  };
  for (const HookTable* table : tables) add(*table);
  if (outer != nullptr) {
    add(*outer);
    outer_module = module_containing(outer);
  }
  hooks = {hook_storage.data(), count};
  export_watches = std::span(hook_storage).subspan(first_watch);
  std::sort(hooks.begin(), hooks.end(), [](const Hook* left, const Hook* right) {
    return std::pair(left->symbol, left->is_outer) < std::pair(right->symbol, right->is_outer);
  });
  if (static constinit std::atomic_flag follows_forks; !follows_forks.test_and_set()) {
    pthread_atfork(nullptr, nullptr, [] { scanning.clear(); });
    free_module_list_after_forks();
    pthread_atfork(nullptr, nullptr, [] {
      if (module_list_is_torn) seen_loads = read_loader_counters().loads;
    });
  }
  patch_entries(hooks);
  hook_new_modules();
}

void remove_hooks() {
  const std::span patches(slots_to_restore.data(), std::exchange(slots_to_restore_count, 0));
  // A module may have been unloaded since, and another put in its place.
  for_each_module([&](const Module& module) {
    for (const PatchedSlot& patch : patches) {
      if (module.contains(patch.slot) && *patch.slot == patch.thunk)
        module.write_slot(patch.slot, patch.before);
    }
    return false;
  });
  patched_module_count = 0;
  seen_loads = ~0ULL;
  found_engine.clear();
}

void hook_new_modules() {
  const KeepErrno keep_errno;
  if (module_list_is_torn) {
    const unsigned long long loads = read_loader_counters().loads;
    if (seen_loads.exchange(loads) != loads)
      note("A process forked during a dlclose, so the libraries that it loaded were not observed.");
    return;
  }
  // An attempt fails only if another thread was loading or patching a library meanwhile.
  constexpr int kAttempts = 1000;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    unsigned long long loads = read_loader_counters().loads;
    if (loads == seen_loads.load()) return;
    // Another thread's dlopen lists a module before it relocates it. dladdr takes the lock that
    // dlopen holds, so when it returns, every module counted above is complete.
    Dl_info unused;
    dladdr(&module_storage, &unused);
    const int outcome = dl_iterate_phdr(patch_if_unchanged, &loads);
    if (outcome == kPatched) return;
    if (outcome == kIsBeingPatched) sched_yield();
  }
  note("Libraries were loaded faster than they could be hooked, so some calls were not observed.");
}

void note_modules_left_unhooked() {
  const std::size_t before = patched_engine_slots;
  hook_new_modules();
  if (patched_engine_slots != before) {
    note(
        "A library that calls an engine was loaded without lmprof's noticing, so any work in it "
        "was not observed. Link it with the usual start files.");
  }
}

const Hook* find_hook(std::string_view symbol) {
  auto found = first_hook_from(symbol);
  if (found != hooks.end() && (*found)->symbol == symbol) return *found;
  // A "*" sorts before any letter of a symbol, so going back meets the longest pattern first.
  const std::string_view start(symbol.data(), std::min(symbol.size(), kFilteredLetters));
  while (found != hooks.begin() && (*--found)->symbol.starts_with(start)) {
    const std::string_view pattern = (*found)->symbol;
    if (pattern.ends_with('*') && symbol.starts_with({pattern.data(), pattern.size() - 1}))
      return *found;
  }
  return nullptr;
}

void* own_thunk_for(const Hook& hook, void* target) {
  if (void* thunk = hook.body != nullptr ? stub_for(hook, target) : typed_thunk_for(hook, target))
    return thunk;
  if (hook.owner != Owner::kHost)
    note("The process holds too many copies of one library; the later ones were not observed.");
  return target;
}

void* thunk_for(const Hook& hook, void* target) {
  if (hook.owner == Owner::kEngine && !found_engine.test_and_set())
    session().engine_processes.fetch_add(1);
  for (auto layer = first_hook_from(hook.symbol);
       layer != hooks.end() && (*layer)->symbol == hook.symbol; ++layer)
    target = own_thunk_for(**layer, target);
  return target;
}

Hooked resolve_thunk(void* thunk) {
  if (const Hooked hooked = hooked_by_stub(thunk); hooked.function != nullptr) return hooked;
  for (const Hook* hook : hooks) {
    for (std::size_t copy = 0; hook->targets != nullptr && copy < kMaxCopies; ++copy) {
      void* function = (*hook->targets)[copy].load(std::memory_order_relaxed);
      if (function != nullptr && hook->thunk(copy) == thunk) return {function, hook};
    }
  }
  return {thunk, nullptr};
}

}  // namespace lmprof::probe
