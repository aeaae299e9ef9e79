// Sends the calls of one function through a hook, by overwriting its first instructions with a
// jump.
//
//   function:  jump to the island           island:      jump to the hook's thunk
//              (the rest, unchanged)        trampoline:  the overwritten instructions
//                                                        jump to the rest
//
// The hook gets the trampoline as its real function.
#pragma once

#include <array>
#include <span>

#include "probe/hooks/entries/instruction.h"

namespace lmprof::probe {

// Memory for one detour, within a jump's reach of the function.
struct alignas(16) Island {
  std::array<std::uint8_t, 32> to_thunk;
  std::array<std::uint8_t, 96> trampoline;
};

// False on an x86-64 without XSAVE.
bool can_keep_registers();

class Detour {
 public:
  // Fills in the trampoline, and leaves the function alone. Gives null, or else why the function's
  // entry can't be moved safely.
  const char* plan(std::span<const std::uint8_t> function, Decode decode, Island& island);

  void* trampoline() const { return island_->trampoline.data(); }
  // With `keeps_registers`, the caller finds all of them as the function alone would leave them.
  // The thunk must then be a stub (see stubs.h).
  void lead_to(const void* thunk, bool keeps_registers);
  // Overwrites the function's entry, once the island is executable. False if the system refuses.
  bool open() const;
  // Has the island lead straight to the trampoline, or to the thunk again. It must be writable.
  // The entry itself is never changed back, since a thread may be within its first instructions.
  void bypass(bool is_wanted) const;

 private:
  Island* island_ = nullptr;
  const std::uint8_t* patched_ = nullptr;  // just after the landing pad, if there is one
  bool signs_return_ = false;
  std::uint64_t start_of_island_ = 0;  // as lead_to wrote it
};

}  // namespace lmprof::probe
