// Reads .eh_frame with elfutils' libdw, in builds for the machine that they are made on.
#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdlib>
#include <memory>
#include <span>

#include "record/samples/frame_rules.h"

namespace lmprof::record {
namespace {

// With `is_location`, the operations say where the value is kept, and not what it is.
std::optional<Formula> formula_of(std::span<const Dwarf_Op> operations, bool is_location) {
  Formula formula;
  for (const Dwarf_Op& operation : operations) {
    const auto number = static_cast<std::int64_t>(operation.number);
    const int code = operation.atom;
    if (formula.loads && code != DW_OP_stack_value) return std::nullopt;
    if (code == DW_OP_stack_value) {
      is_location = false;
    } else if (code == DW_OP_regx) {
      return Formula{static_cast<int>(number)};
    } else if (code == DW_OP_bregx) {
      formula = {static_cast<int>(number), static_cast<std::int64_t>(operation.number2)};
    } else if (code >= DW_OP_breg0 && code <= DW_OP_breg31 && formula.base == Formula::kCfa) {
      formula = {code - DW_OP_breg0, number};
    } else if (code == DW_OP_plus_uconst) {
      formula.offset += number;
    } else if (code == DW_OP_deref) {
      formula.loads = true;
    } else if (code != DW_OP_call_frame_cfa) {
      return std::nullopt;
    }
  }
  if (operations.empty() || (is_location && formula.loads)) return std::nullopt;
  formula.loads |= is_location;
  return formula;
}

FrameRule rule_of(Dwarf_Frame* frame) {
  FrameRule rule;
  dwarf_frame_info(frame, nullptr, nullptr, &rule.is_signal_frame);
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_cfa(frame, &operations, &count) == 0)
    rule.cfa = formula_of({operations, count}, false);
  for (int number = 0; number <= kReturnAddress; ++number) {
    std::array<Dwarf_Op, 3> space{};
    if (number == kStackPointer ||
        dwarf_frame_register(frame, number, space.data(), &operations, &count) != 0)
      continue;
    if (const std::optional<Formula> formula = formula_of({operations, count}, true)) {
      rule.restored.emplace_back(number, *formula);
    } else if (number == kReturnAddress) {
      // Without operations, a null pointer means "unchanged", and any other "undefined".
      rule.is_outermost = count == 0 && operations != nullptr;
      if (count > 0) rule.cfa.reset();
    }
  }
  return rule;
}

}  // namespace

FrameRules frame_rules_of(const symbols::ElfImage& image) {
  elf_version(EV_CURRENT);
  const std::shared_ptr<Elf> elf(elf_begin(image.descriptor(), ELF_C_READ, nullptr), elf_end);
  const std::shared_ptr<Dwarf_CFI> table(elf ? dwarf_getcfi_elf(elf.get()) : nullptr,
                                         [elf](Dwarf_CFI* done) { dwarf_cfi_end(done); });
  return [table](std::uint64_t address) -> std::optional<FrameRule> {
    Dwarf_Frame* frame = nullptr;
    if (!table || dwarf_cfi_addrframe(table.get(), address, &frame) != 0) return std::nullopt;
    const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> owned(frame, &std::free);
    return rule_of(frame);
  };
}

}  // namespace lmprof::record
