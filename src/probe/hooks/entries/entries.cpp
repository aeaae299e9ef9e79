// Picks the program's functions to hook, plans a detour for each, and opens them all.
#include "probe/hooks/entries/entries.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "abi/protocol.h"
#include "probe/hooks/entries/arm_decoder.h"
#include "probe/hooks/entries/detour.h"
#include "probe/hooks/module.h"
#include "probe/hooks/patcher.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe {
namespace {

using Symbol = ProgramSymbols::Symbol;
using Islands = std::array<Island, 512>;

struct Patch {
  const Hook* hook;
  const Symbol* function;
  bool keeps_registers;
  Detour detour;
  bool has_outer_hook;
};

constinit ProgramSymbols program;
constinit std::array<Patch, std::tuple_size_v<Islands>> patch_storage{};
constinit std::span<Patch> patches;

Decode load_decoder() {
#if defined(__aarch64__)
  return decode_arm;
#else
  const std::string_view probe = module_containing(&program).path();
  std::array<char, PATH_MAX> path{};
  std::snprintf(path.data(), path.size(), "%.*s%s", static_cast<int>(probe.rfind('/') + 1),
                probe.data(), abi::kDisassemblerFile);
  void* library = dlopen(path.data(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) dlerror();
  void* decoder = library != nullptr ? dlsym(library, kDisassemblerSymbol) : nullptr;
  return decoder != nullptr ? reinterpret_cast<Decode (*)()>(decoder)() : nullptr;
#endif
}

// Just below the program, since its heap grows upwards from its end. Null if nothing is free there.
Islands* map_islands(const Module& module) {
  constexpr std::uintptr_t kStep = sizeof(Islands);
  std::uintptr_t place = module.pages().begin / kStep * kStep;
  for (int attempt = 0; attempt < 64 && place > 2 * kStep; ++attempt) {
    void* wanted = reinterpret_cast<void*>(place -= kStep);
    void* memory = mmap(wanted, kStep, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (memory == wanted) return static_cast<Islands*>(memory);
    if (memory != MAP_FAILED) munmap(memory, kStep);
  }
  return nullptr;
}

// A stub for another library's function jumps through its slot within a few instructions.
bool is_import_stub(std::uintptr_t address, Decode decode) {
  for (int count = 0; count < 6; ++count) {
    const Instruction next = decode(reinterpret_cast<const std::uint8_t*>(address), 15);
    if (next.jumps_indirectly) return true;
    address += next.bytes;
  }
  return false;
}

// Whether the function may reach code that its compiler could not see. Only then must its callers
// expect every register to change that the ABI allows to. `budget` limits the functions looked at.
bool reaches_unseen_code(const Symbol& function, Decode decode, int& budget) {
  const std::span whole = program.code_of(function);
  const auto begin = reinterpret_cast<std::uintptr_t>(whole.data());
  for (std::span code = whole; !code.empty();) {
    using enum Instruction::Kind;
    const Instruction next = decode(code.data(), code.size());
    if (next.kind == kIndirectCall) return true;
    if (next.kind == kUnknown) break;
    code = code.subspan(next.bytes);
    if ((next.kind != kCall && next.kind != kJump) || next.target - begin < whole.size()) continue;
    if (--budget < 0) break;
    const Symbol* callee = program.function_at(next.target);
    if (callee != nullptr ? reaches_unseen_code(*callee, decode, budget)
                          : next.kind == kCall && is_import_stub(next.target, decode)) {
      return true;
    }
  }
  return false;
}

// A linker may fold functions with the same code into one. GCC's own aliases have a suffix.
bool shares_its_code(const Symbol& function) {
  const std::string_view name = program.name_of(function);
  return std::ranges::any_of(program.all(), [&](const Symbol& other) {
    return other.st_value == function.st_value && ProgramSymbols::is_function(other) &&
           !std::string_view(program.name_of(other)).starts_with(name);
  });
}

// Gives null, or else why the function can't be hooked.
const char* add_patch(const Hook& hook, const Symbol& function, Decode decode, Islands& islands) {
  if (patches.size() == patch_storage.size()) return "too many others were hooked";
  if (shares_its_code(function)) return "the linker has merged it with another";
  int budget = 64;
  Patch patch{&hook, &function, !reaches_unseen_code(function, decode, budget)};
  if (patch.keeps_registers && (hook.body == nullptr || !can_keep_registers()))
    return "its callers may rely on the registers that it leaves alone";
  if (const char* refusal =
          patch.detour.plan(program.code_of(function), decode, islands[patches.size()]))
    return refusal;
  patch_storage[patches.size()] = patch;
  patches = {patch_storage.data(), patches.size() + 1};
  return nullptr;
}

// False, with a note, if a function can't be hooked.
bool plan_patches(std::span<const Hook* const> hooks, Decode decode, Islands& islands) {
  const auto add = [&](const Hook& hook, const Symbol& function) {
    const char* refusal = add_patch(hook, function, decode, islands);
    if (refusal == nullptr || hook.is_optional) return true;
    note_formatted(
        "The engine in the program was not observed, since %.200s can't be hooked safely: %s. Use "
        "a build with shared libraries.",
        program.name_of(function), refusal);
    return false;
  };
  return std::ranges::all_of(hooks, [&](const Hook* hook) {
    // An outer hook comes with the one that it wraps, and an entry doesn't tell who calls.
    if (hook->owner != Owner::kEngine || hook != find_hook(hook->symbol) ||
        !hook->only_calls_from.empty()) {
      return true;
    }
    if (hook->needs_slot_of != nullptr && program.find(hook->needs_slot_of) == nullptr) return true;
    const Symbol* named = program.find(hook->symbol);
    if (named != nullptr && ProgramSymbols::is_function(*named) && !add(*hook, *named))
      return false;
    return hook->is_stand_in == nullptr ||
           std::ranges::all_of(program.all(), [&](const Symbol& other) {
             return !ProgramSymbols::is_function(other) ||
                    !hook->is_stand_in(program.name_of(other)) || add(*hook, other);
           });
  });
}

}  // namespace

void hook_engine_in_program(const ProgramSymbols& symbols) {
  program = symbols;
  static_program = {.segments = symbols.segments(), .find = [](const char* name) {
                      const Symbol* found = program.find(name);
                      return found != nullptr ? program.code_of(*found)
                                              : std::span<const std::uint8_t>();
                    }};
}

void patch_entries(std::span<const Hook* const> hooks) {
  if (program.segments() == nullptr) return;
  const Decode decode = load_decoder();
  if (decode == nullptr) {
    return note(
        "The engine in the program was not observed, since this build of lmprof has no "
        "disassembler. Use an engine with shared libraries.");
  }
  Islands* islands = map_islands(module_containing(program.segments()));
  if (islands != nullptr && !plan_patches(hooks, decode, *islands)) {
    patches = {};
    return;
  }
  const auto begin = reinterpret_cast<std::uintptr_t>(islands);
  bool is_open = islands != nullptr;
  if (is_open) {
    static_program.trampolines = {begin, begin + sizeof(Islands)};
    for (Patch& patch : patches) {
      void* thunk = thunk_for(*patch.hook, patch.detour.trampoline());
      const Hook* outermost = resolve_thunk(thunk).hook;
      patch.has_outer_hook = outermost != nullptr && outermost->is_outer;
      patch.detour.lead_to(thunk, patch.keeps_registers);
    }
    __builtin___clear_cache(reinterpret_cast<char*>(islands), reinterpret_cast<char*>(islands + 1));
    is_open = mprotect(islands, sizeof(Islands), PROT_READ | PROT_EXEC) == 0;
  }
  if (is_open &&
      std::ranges::all_of(patches, [](const Patch& patch) { return patch.detour.open(); }))
    return;
  patches = {};
  note("The engine in the program was not observed, since the system refused to let it be hooked.");
}

void switch_entries(Level level) {
  auto* islands = reinterpret_cast<char*>(static_program.trampolines.begin);
  if (patches.empty()) return;
  // NOLINTNEXTLINE(clang-analyzer-security.MmapWriteExec): other threads may be running in them
  if (mprotect(islands, sizeof(Islands), PROT_READ | PROT_WRITE | PROT_EXEC) != 0) return;
  for (const Patch& patch : patches)
    patch.detour.bypass(!patch.has_outer_hook && patch.hook->level > level);
  mprotect(islands, sizeof(Islands), PROT_READ | PROT_EXEC);
  __builtin___clear_cache(islands, islands + patches.size() * sizeof(Island));
}

bool is_patched_entry(const void* function) {
  return std::ranges::any_of(patches, [&](const Patch& patch) {
    return program.code_of(*patch.function).data() == function;
  });
}

}  // namespace lmprof::probe
