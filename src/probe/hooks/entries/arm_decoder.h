// Decodes an AArch64 instruction. All have four bytes, and few are relative to their place, so the
// builds for devices need no disassembler. The unit tests check this against one.
#pragma once

#include <cstring>

#include "probe/hooks/entries/instruction.h"

namespace lmprof::probe {

inline Instruction decode_arm(const std::uint8_t* code, std::size_t bytes) {
  using enum Instruction::Kind;
  if (bytes < 4) return {};
  std::uint32_t word = 0;
  std::memcpy(&word, code, sizeof(word));
  const auto place = reinterpret_cast<std::uintptr_t>(code);
  const auto is = [&](std::uint32_t mask, std::uint32_t bits) { return (word & mask) == bits; };
  // A signed field of so many bits, which counts words.
  const auto offset = [&](int lowest, int bits) {
    return std::int64_t{static_cast<std::int32_t>(word << (32 - lowest - bits)) >> (32 - bits)} * 4;
  };
  const auto made = [](Instruction::Kind kind, std::uintptr_t target = 0) {
    return Instruction{.kind = kind, .bytes = 4, .target = target};
  };
  const std::int64_t address_offset = offset(5, 19) + (word >> 29 & 3);

  if (is(0xfc000000, 0x14000000)) return made(kJump, place + offset(0, 26));
  if (is(0xfc000000, 0x94000000)) return made(kCall, place + offset(0, 26));
  // b.cond; cbz and cbnz; tbz and tbnz.
  if (is(0xff000000, 0x54000000) || is(0x7e000000, 0x34000000))
    return made(kBranch, place + offset(5, 19));
  if (is(0x7e000000, 0x36000000)) return made(kBranch, place + offset(5, 14));
  // Armv9.6's compare and branch.
  if (is(0x7e000000, 0x74000000)) return made(kImmovable, place + offset(5, 9));
  // adr, adrp, and the load of a literal.
  if (is(0x9f000000, 0x10000000)) return made(kUsesAddress, place + address_offset);
  if (is(0x9f000000, 0x90000000))
    return made(kUsesAddress, place / 4096 * 4096 + address_offset * 4096);
  if (is(0x3b000000, 0x18000000)) return made(kImmovable, place + offset(5, 19));
  if (is(0xfeff0000, 0xd63f0000)) return made(kIndirectCall);
  if (is(0xfeff0000, 0xd61f0000)) return {.kind = kPlain, .bytes = 4, .jumps_indirectly = true};
  if (is(0xffffff3f, 0xd503241f)) return made(kLandingPad);   // bti
  if (is(0xffffffbf, 0xd503233f)) return made(kSignsReturn);  // paciasp and pacibsp
  return made(kPlain);
}

}  // namespace lmprof::probe
