// The probe's own decoder of AArch64, against Capstone.
#include "probe/hooks/entries/arm_decoder.h"

#include <capstone/capstone.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

namespace lmprof::probe {
namespace {

Instruction as_capstone_reads(const cs_insn& found) {
  using enum Instruction::Kind;
  const cs_arm64& arm = found.detail->arm64;
  const cs_arm64_op& last = arm.operands[std::max(arm.op_count - 1, 0)];
  const auto to_last = [&](Instruction::Kind kind) {
    return Instruction{.kind = kind, .target = static_cast<std::uintptr_t>(last.imm)};
  };
  switch (found.id) {
    case ARM64_INS_B:
      return to_last(arm.cc == ARM64_CC_INVALID ? kJump : kBranch);
    case ARM64_INS_BL:
      return to_last(kCall);
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
      return to_last(kBranch);
    case ARM64_INS_ADR:
    case ARM64_INS_ADRP:
      return to_last(kUsesAddress);
    case ARM64_INS_BLR:
      return {.kind = kIndirectCall};
    case ARM64_INS_LDR:
    case ARM64_INS_LDRSW:
    case ARM64_INS_PRFM:
      if (std::string_view(found.op_str).find('[') == std::string_view::npos)
        return to_last(kImmovable);
      break;
    default:
      break;
  }
  return {.kind = kPlain};
}

TEST(ArmDecoder, FindsEveryInstructionThatIsRelativeToItsPlace) {
  csh capstone = 0;
  ASSERT_EQ(cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &capstone), CS_ERR_OK);
  cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
  cs_insn* found = cs_malloc(capstone);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed,cert-msc32-c,cert-msc51-cpp)
  std::map<Instruction::Kind, int> seen;
  for (int count = 0; count < 200'000; ++count) {
    const auto word = static_cast<std::uint32_t>(count == 0 ? 0xd63f0060 /* blr x3 */ : random());
    const auto* const code = reinterpret_cast<const std::uint8_t*>(&word);
    const std::uint8_t* next = code;
    std::size_t bytes = sizeof(word);
    std::uint64_t address = reinterpret_cast<std::uintptr_t>(code);
    if (!cs_disasm_iter(capstone, &next, &bytes, &address, found)) continue;
    const Instruction right = as_capstone_reads(*found);
    const Instruction own = decode_arm(code, sizeof(word));
    ASSERT_EQ(own.kind, right.kind) << found->mnemonic << " " << found->op_str;
    ASSERT_EQ(own.target, right.target) << found->mnemonic << " " << found->op_str;
    ++seen[own.kind];
  }
  EXPECT_EQ(seen.size(), 7U);
  cs_free(found, 1);
  cs_close(&capstone);
}

}  // namespace
}  // namespace lmprof::probe
