// Checks that a function's first instructions can be moved, and writes them anew for their new
// place.
#include "probe/hooks/entries/detour.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

extern "C" [[gnu::visibility("hidden")]] void lmprof_keep_registers();

namespace lmprof::probe {
namespace {

using enum Instruction::Kind;

std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

// Appends machine code that will run where it is written.
class Assembler {
 public:
  explicit Assembler(std::uint8_t* start, std::uintptr_t runs_at = 0)
      : next_(start), shift_(runs_at != 0 ? runs_at - address_of(start) : 0) {}

  template <class... Parts>
  void put(Parts... parts) {
    ((std::memcpy(next_, &parts, sizeof(parts)), next_ += sizeof(parts)), ...);
  }
  void copy(const std::uint8_t* code, std::size_t bytes) {
    next_ = std::copy_n(code, bytes, next_);
  }
  void jump(std::uintptr_t target);
  // False if it can't be moved.
  bool move(const std::uint8_t* code, const Instruction& instruction);
  bool has_reached_all() const { return has_reached_all_; }

 private:
  // The distance from `skipped` bytes further on, if it fits in so many bits.
  std::int32_t distance_to(std::uintptr_t target, std::size_t skipped, int bits) {
    const auto distance = static_cast<std::int64_t>(target - address_of(next_) - shift_ - skipped);
    const std::int64_t reach = std::int64_t{1} << (bits - 1);
    has_reached_all_ &= distance >= -reach && distance < reach;
    return static_cast<std::int32_t>(distance);
  }

  std::uint8_t* next_;
  std::uintptr_t shift_;
  bool has_reached_all_ = true;
};

#if defined(__x86_64__)

constexpr std::size_t kJumpBytes = 5;
using Byte = std::uint8_t;

bool has_shadow_stack() {
  std::uint64_t pointer = 0;
  asm volatile("rdsspq %0" : "+r"(pointer));  // does nothing without one
  return pointer != 0;
}

void Assembler::jump(std::uintptr_t target) { put(Byte{0xe9}, distance_to(target, 5, 32)); }

bool Assembler::move(const std::uint8_t* code, const Instruction& instruction) {
  const std::size_t bytes = instruction.bytes;
  if (instruction.kind == kUsesAddress) {
    const std::int32_t offset = distance_to(instruction.target, bytes, 32);
    copy(code, bytes);
    std::memcpy(next_ - bytes + instruction.offset_at, &offset, sizeof(offset));
  } else if (instruction.kind == kBranch) {
    const Byte opcode = code[bytes < 6 ? bytes - 2 : bytes - 5];
    put(Byte{0x0f}, static_cast<Byte>(0x80 | (opcode & 0xf)),
        distance_to(instruction.target, 6, 32));
  } else if (instruction.kind == kCall && !has_shadow_stack()) {
    // It returns into the function, where an exception finds its unwind table.
    put(Byte{0xff}, Byte{0x35}, std::int32_t{kJumpBytes});  // push what follows the jump
    jump(instruction.target);
    put(address_of(code + bytes));
  } else {
    return false;
  }
  return true;
}

// For the rest of a function that could not be decoded: whether any of its bytes read as a jump to
// an address for which `is_moved` holds.
bool may_jump_to(std::span<const std::uint8_t> code, auto is_moved) {
  for (std::size_t place = 1; place < code.size(); ++place) {
    const Byte before = code[place - 1];
    const std::uintptr_t field = address_of(&code[place]);
    if (((before & 0xf0) == 0x70 || before == 0xeb) &&
        is_moved(field + 1 + static_cast<std::int8_t>(code[place]))) {
      return true;
    }
    std::int32_t offset = 0;
    if (place + sizeof(offset) > code.size()) continue;
    std::memcpy(&offset, &code[place], sizeof(offset));
    if (((before & 0xf0) == 0x80 || before == 0xe9) && is_moved(field + 4 + offset)) return true;
  }
  return false;
}

#else

constexpr std::size_t kJumpBytes = 4;

void Assembler::jump(std::uintptr_t target) {
  put(0x14000000U | (static_cast<std::uint32_t>(distance_to(target, 0, 28)) >> 2 & 0x3ffffff));
}

bool Assembler::move(const std::uint8_t* code, const Instruction& instruction) {
  std::uint32_t word = 0;
  std::memcpy(&word, code, sizeof(word));
  if (instruction.kind == kUsesAddress) {
    // Loads the address into the same register, from after a jump over it.
    put(0x58000040U | (word & 31), 0x14000003U, instruction.target);
  } else if (instruction.kind == kBranch) {
    // The same test leads two words on, past a jump over the jump to its target.
    const std::uint32_t offset_field = (word & 0x7e000000) == 0x36000000 ? 0x7ffe0 : 0xffffe0;
    put((word & ~offset_field) | 2 << 5, 0x14000002U);
    jump(instruction.target);
  } else {
    return false;
  }
  return true;
}

bool may_jump_to(std::span<const std::uint8_t> code, auto /*is_moved*/) { return !code.empty(); }

#endif

// A loop may begin at the very entry, and would then pass through the hook on each round.
bool jumps_into(std::span<const std::uint8_t> function, const std::uint8_t* end, Decode decode) {
  const auto is_moved = [&, entry = address_of(function.data())](std::uintptr_t target) {
    return target >= entry && target < address_of(end);
  };
  while (!function.empty()) {
    const Instruction next = decode(function.data(), function.size());
    if (next.kind == kUnknown) return may_jump_to(function, is_moved);
    if (next.kind != kCall && next.kind != kUsesAddress && is_moved(next.target)) return true;
    function = function.subspan(next.bytes);
  }
  return false;
}

}  // namespace

bool can_keep_registers() {
#if defined(__x86_64__)
  unsigned features = 0;
  unsigned unused = 0;
  __get_cpuid(1, &unused, &unused, &features, &unused);
  return (features & bit_OSXSAVE) != 0;
#else
  return true;
#endif
}

const char* Detour::plan(std::span<const std::uint8_t> function, Decode decode, Island& island) {
  constexpr std::size_t kLongestInstruction = 15;
  island_ = &island;
  Assembler trampoline(island.trampoline.data());
  const std::uint8_t* const end = function.data() + function.size();
  const std::uint8_t* next = function.data();
  // A landing pad stays, for the processors that check for it.
  const Instruction first = decode(next, function.size());
  signs_return_ = first.kind == kSignsReturn;
  if (first.kind == kLandingPad || signs_return_) {
    trampoline.copy(next, first.bytes);
    next += first.bytes;
  }
  patched_ = next;
  while (next < patched_ + kJumpBytes) {
    const Instruction moved = decode(next, kLongestInstruction);
    // The padding after a short function ends where the next one may begin.
    if (next >= end && (moved.kind != kPadding || address_of(next) % 16 == 0))
      return "it is too short";
    if (moved.kind == kPlain || moved.kind == kPadding) {
      trampoline.copy(next, moved.bytes);
    } else if (moved.kind == kJump) {
      trampoline.jump(moved.target);
    } else if (!trampoline.move(next, moved)) {
      return "its first instructions can't run elsewhere";
    }
    next += moved.bytes;
  }
  trampoline.jump(address_of(next));
  if (jumps_into(function, next, decode)) return "it jumps back to its first instructions";
  return trampoline.has_reached_all() ? nullptr : "the program is too large";
}

void Detour::lead_to(const void* thunk, bool keeps_registers) {
  const void* next = keeps_registers ? reinterpret_cast<const void*>(lmprof_keep_registers) : thunk;
  Assembler code(island_->to_thunk.data());
#if defined(__x86_64__)
  if (keeps_registers) code.put(Byte{0xff}, Byte{0x35}, std::int32_t{14});  // push `thunk`
  code.put(Byte{0xff}, Byte{0x25}, std::int32_t{0}, next, thunk);           // jump to `next`
#else
  // The thunk expects a plain return address. paciasp and pacibsp are undone by the hint 4 further.
  std::uint32_t undo_signing = 0xd503201f;  // nop
  if (signs_return_) {
    std::memcpy(&undo_signing, patched_ - 4, sizeof(undo_signing));
    undo_signing += 4 << 5;
  }
  // Loads `next` into x16 and `thunk` into x17, which any call may change, and jumps to x16.
  code.put(undo_signing, 0x58000070U, 0x58000091U, 0xd61f0200U, next, thunk);
#endif
  std::memcpy(&start_of_island_, island_->to_thunk.data(), sizeof(start_of_island_));
}

void Detour::bypass(bool is_wanted) const {
  std::uint8_t* island = island_->to_thunk.data();
  std::uint64_t word = start_of_island_;
  // The return address is signed already.
  if (is_wanted) {
    Assembler(reinterpret_cast<std::uint8_t*>(&word), address_of(island))
        .jump(address_of(trampoline()) + (signs_return_ ? 4 : 0));
  }
  __atomic_store_n(reinterpret_cast<std::uint64_t*>(island), word, __ATOMIC_RELAXED);
}

bool Detour::open() const {
  std::array<std::uint8_t, kJumpBytes> jump{};
  Assembler(jump.data(), address_of(patched_)).jump(address_of(island_->to_thunk.data()));
  auto* code = reinterpret_cast<char*>(address_of(patched_));
  char* page = code - address_of(code) % getauxval(AT_PAGESZ);
  const auto bytes = static_cast<std::size_t>(code - page) + jump.size();
  // It stays executable throughout. Android would not let changed code become so again.
  // NOLINTNEXTLINE(clang-analyzer-security.MmapWriteExec)
  if (mprotect(page, bytes, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) return false;
  std::memcpy(code, jump.data(), jump.size());
  mprotect(page, bytes, PROT_READ | PROT_EXEC);
  __builtin___clear_cache(code, code + jump.size());
  return true;
}

}  // namespace lmprof::probe
