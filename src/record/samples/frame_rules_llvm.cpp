// Reads .eh_frame with the parser of LLVM's libunwind, in builds for devices. zig brings its
// source, and has no elfutils.
#include <cstring>
#include <memory>
#include <stdexcept>
#include <unordered_map>

#include "record/samples/frame_rules.h"

// The parser would end the recorder over a binary that it can't read, and write to standard error.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the parser's names
#include <config.h>
#undef _LIBUNWIND_ABORT
#undef _LIBUNWIND_LOG
#undef _LIBUNWIND_LOG0
#define _LIBUNWIND_ABORT(message) throw std::out_of_range(message)
#define _LIBUNWIND_LOG(...)
#define _LIBUNWIND_LOG0(...)
#include <EHHeaderParser.hpp>

namespace lmprof::record {
namespace {

// A file by its own addresses, with the methods that the parser calls. They throw
// std::out_of_range.
class FileMemory {
 public:
  using pint_t = std::uint64_t;
  using sint_t = std::int64_t;

  explicit FileMemory(const symbols::ElfImage& image) : image_(&image) {}

  std::uint8_t get8(pint_t address) {
    for (const symbols::Segment& segment : image_->segments()) {
      if (segment.type != symbols::Segment::kLoad ||
          address - segment.address >= segment.file_bytes)
        continue;
      const std::uint64_t offset = address - segment.address + segment.offset;
      const auto [block, is_new] = blocks_.try_emplace(offset / kBlockBytes);
      if (is_new)
        block->second = image_->items<std::uint8_t>(block->first * kBlockBytes, kBlockBytes);
      return block->second.at(offset % kBlockBytes);
    }
    throw std::out_of_range("no such address");
  }
  std::uint16_t get16(pint_t address) { return take<std::uint16_t>(address); }
  std::uint32_t get32(pint_t address) { return take<std::uint32_t>(address); }
  std::uint64_t get64(pint_t address) { return take<std::uint64_t>(address); }
  std::uint64_t getULEB128(pint_t& address, pint_t /*end*/) { return take_leb128(address, false); }
  sint_t getSLEB128(pint_t& address, pint_t /*end*/) {
    return static_cast<sint_t>(take_leb128(address, true));
  }

  // An indirect pointer is not followed. Only a personality routine has one, and that isn't needed.
  pint_t getEncodedP(pint_t& address, pint_t /*end*/, std::uint8_t encoding, pint_t data_base = 0) {
    const int relative_to = encoding & 0x70;
    const pint_t base = relative_to == DW_EH_PE_pcrel     ? address
                        : relative_to == DW_EH_PE_datarel ? data_base
                                                          : 0;
    switch (encoding & 0x0f) {
      case DW_EH_PE_uleb128:
        return base + take_leb128(address, false);
      case DW_EH_PE_sleb128:
        return base + take_leb128(address, true);
      case DW_EH_PE_udata2:
        return base + take<std::uint16_t>(address);
      case DW_EH_PE_sdata2:
        return base + take<std::int16_t>(address);
      case DW_EH_PE_udata4:
        return base + take<std::uint32_t>(address);
      case DW_EH_PE_sdata4:
        return base + take<std::int32_t>(address);
      default:
        return base + take<std::uint64_t>(address);
    }
  }

 private:
  static constexpr std::uint64_t kBlockBytes = 4096;

  template <class Value>
  Value take(pint_t& address) {
    std::uint64_t value = 0;
    for (std::size_t place = 0; place < sizeof(Value); ++place)
      value |= std::uint64_t{get8(address++)} << 8 * place;
    return static_cast<Value>(value);
  }

  std::uint64_t take_leb128(pint_t& address, bool is_signed) {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 63; shift += 7) {
      const std::uint8_t byte = get8(address++);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80)
        return is_signed && byte >= 0x40 ? value | ~std::uint64_t{0} << (shift + 7) : value;
    }
    throw std::out_of_range("too long a number");
  }

  const symbols::ElfImage* image_;
  std::unordered_map<std::uint64_t, std::vector<std::uint8_t>> blocks_;
};

// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

using Parser = libunwind::CFI_Parser<FileMemory>;

// An expression is its length, then its operations. This knows DW_OP_breg, and a DW_OP_deref after
// it.
std::optional<Formula> formula_at(FileMemory& memory, std::uint64_t address, bool is_location) {
  const std::uint64_t length = memory.getULEB128(address, 0);
  const std::uint64_t end = address + length;
  const int base = memory.get8(address++) - DW_OP_breg0;
  if (base < 0 || base > 31) return std::nullopt;
  const std::int64_t offset = memory.getSLEB128(address, end);
  if (address == end) return Formula{base, offset, is_location};
  if (is_location || address + 1 != end || memory.get8(address) != DW_OP_deref) return std::nullopt;
  return Formula{base, offset, true};
}

std::optional<Formula> formula_of(FileMemory& memory, const Parser::RegisterLocation& saved) {
  switch (saved.location) {
    case Parser::kRegisterInCFA:
      return Formula{Formula::kCfa, saved.value, true};
    case Parser::kRegisterOffsetFromCFA:
      return Formula{Formula::kCfa, saved.value};
    case Parser::kRegisterInRegister:
      return Formula{static_cast<int>(saved.value)};
    case Parser::kRegisterAtExpression:
      return formula_at(memory, saved.value, true);
    case Parser::kRegisterIsExpression:
      return formula_at(memory, saved.value, false);
    default:
      return std::nullopt;
  }
}

std::optional<FrameRule> rule_at(FileMemory& memory, const symbols::Segment& index,
                                 std::uint64_t address) {
  Parser::FDE_Info function{};
  Parser::CIE_Info common{};
  Parser::PrologInfo state;
  const int processor =
      kReturnAddress == kProgramCounter ? libunwind::REGISTERS_X86_64 : libunwind::REGISTERS_ARM64;
  // The instructions are run up to, and without, the address that they are given.
  if (!libunwind::EHHeaderParser<FileMemory>::findFDE(memory, address, index.address,
                                                      index.file_bytes, &function, &common) ||
      !Parser::parseFDEInstructions(memory, function, common, address + 1, processor, &state))
    return std::nullopt;
  FrameRule rule{
      .is_outermost = state.savedRegisters[kReturnAddress].location == Parser::kRegisterUndefined,
      .is_signal_frame = common.isSignalFrame};
  rule.cfa = state.cfaRegister == 0 && state.cfaExpression != 0
                 ? formula_at(memory, state.cfaExpression, false)
                 : Formula{static_cast<int>(state.cfaRegister), state.cfaRegisterOffset};
  for (int number = 0; number <= kReturnAddress; ++number) {
    const std::optional<Formula> formula = formula_of(memory, state.savedRegisters[number]);
    if (formula && number != kStackPointer) rule.restored.emplace_back(number, *formula);
  }
  return rule;
}

}  // namespace

FrameRules frame_rules_of(const symbols::ElfImage& image) {
  const auto index =
      std::ranges::find(image.segments(), symbols::Segment::kUnwindIndex, &symbols::Segment::type);
  return [&image, index, memory = std::make_shared<FileMemory>(image)](
             std::uint64_t address) -> std::optional<FrameRule> {
    try {
      return index != image.segments().end() ? rule_at(*memory, *index, address) : std::nullopt;
    } catch (const std::out_of_range&) {
      return std::nullopt;
    }
  };
}

}  // namespace lmprof::record
