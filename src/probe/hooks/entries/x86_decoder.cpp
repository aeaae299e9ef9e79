// liblmprof-disassembler.so: decodes an x86-64 instruction with Capstone.
#include <capstone/capstone.h>

#include <algorithm>
#include <span>

#include "probe/hooks/entries/instruction.h"

namespace lmprof::probe {
namespace {

using enum Instruction::Kind;

Instruction describe(csh capstone, const cs_insn& found) {
  Instruction made{.kind = kPlain, .bytes = static_cast<std::uint8_t>(found.size)};
  const cs_x86& x86 = found.detail->x86;
  const std::span operands(x86.operands, x86.op_count);
  const bool calls = cs_insn_group(capstone, &found, CS_GRP_CALL);
  if (cs_insn_group(capstone, &found, CS_GRP_BRANCH_RELATIVE)) {
    const bool is_on_flags = (x86.opcode[0] & 0xf0) == 0x70 || x86.opcode[0] == 0x0f;
    made.kind = calls                     ? kCall
                : found.id == X86_INS_JMP ? kJump
                : is_on_flags             ? kBranch
                                          : kImmovable;
    made.target = static_cast<std::uintptr_t>(operands[0].imm);
    return made;
  }
  made.jumps_indirectly = found.id == X86_INS_JMP;
  const auto relative = std::ranges::find_if(operands, [](const cs_x86_op& operand) {
    return operand.type == X86_OP_MEM && operand.mem.base == X86_REG_RIP;
  });
  if (calls) {
    made.kind = kIndirectCall;
  } else if (relative != operands.end()) {
    made.kind = kUsesAddress;
    made.offset_at = x86.encoding.modrm_offset + 1;
    made.target = found.address + found.size + relative->mem.disp;
  } else if (found.id == X86_INS_NOP || found.id == X86_INS_INT3) {
    made.kind = kPadding;
  } else if (found.id == X86_INS_ENDBR64) {
    made.kind = kLandingPad;
  }
  return made;
}

// It is called from one thread.
Instruction decode_x86(const std::uint8_t* code, std::size_t bytes) {
  static constinit csh capstone = 0;
  static constinit cs_insn* found = nullptr;
  if (found == nullptr && cs_open(CS_ARCH_X86, CS_MODE_64, &capstone) == CS_ERR_OK) {
    cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
    found = cs_malloc(capstone);
  }
  std::uint64_t address = reinterpret_cast<std::uintptr_t>(code);
  return found != nullptr && cs_disasm_iter(capstone, &code, &bytes, &address, found)
             ? describe(capstone, *found)
             : Instruction{};
}

}  // namespace

extern "C" [[gnu::visibility("default")]] Decode lmprof_decoder() { return decode_x86; }

}  // namespace lmprof::probe
