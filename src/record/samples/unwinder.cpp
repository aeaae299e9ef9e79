// Applies each function's frame rule in turn. Where there is none, as in Go or in generated code,
// it tries the frame pointer.
#include "record/samples/unwinder.h"

#include <cstring>

namespace lmprof::record {
namespace {

constexpr std::size_t kDeepestStack = 200;
constexpr bool kHasLinkRegister = kReturnAddress != kProgramCounter;

// On both processors, the frame pointer points at the caller's, and the return address follows
// that.
const FrameRule kByFramePointer = {
    Formula{kFramePointer, 16},
    {{kFramePointer, {Formula::kCfa, -16, true}}, {kReturnAddress, {Formula::kCfa, -8, true}}}};

class StackWalk {
 public:
  explicit StackWalk(const perf::Sample& sample)
      : stack_(sample.stack),
        bottom_(sample.registers[kStackPointer]),
        registers_(sample.registers) {}

  std::uint64_t operator[](int number) const { return registers_[number]; }

  // Moves to the caller's registers. False if they can't be had.
  bool step(const FrameRule& rule) {
    const std::optional<std::uint64_t> cfa = rule.cfa ? value_of(*rule.cfa, 0) : std::nullopt;
    if (!cfa) return false;
    Registers caller = registers_;
    bool has_return_address = kHasLinkRegister && was_interrupted_;
    for (const auto& [number, formula] : rule.restored) {
      // In an epilogue, a rule may still point at a register's place below the stack pointer. That
      // register has its value back already.
      const std::optional<std::uint64_t> value = value_of(formula, *cfa);
      if (value) caller[number] = *value;
      if (number == kReturnAddress) has_return_address = value.has_value();
    }
    const bool has_moved =
        *cfa > registers_[kStackPointer] || (was_interrupted_ && *cfa == registers_[kStackPointer]);
    caller[kStackPointer] = *cfa;
    caller[kProgramCounter] = caller[kReturnAddress];
    registers_ = caller;
    was_interrupted_ = rule.is_signal_frame;
    return has_return_address && has_moved;
  }

  // An address within the current function. A return address may lie past its end, after a call
  // that never returns.
  std::uint64_t address() const { return registers_[kProgramCounter] - (was_interrupted_ ? 0 : 1); }

 private:
  std::optional<std::uint64_t> value_of(const Formula& formula, std::uint64_t cfa) const {
    if (formula.base < Formula::kCfa || formula.base >= kRegisterCount) return std::nullopt;
    std::uint64_t value =
        (formula.base == Formula::kCfa ? cfa : registers_[formula.base]) + formula.offset;
    if (!formula.loads) return value;
    const std::uint64_t place = value - bottom_;
    if (place > stack_.size() || stack_.size() - place < sizeof(value)) return std::nullopt;
    std::memcpy(&value, &stack_[place], sizeof(value));
    return value;
  }

  std::span<const std::byte> stack_;
  std::uint64_t bottom_;
  Registers registers_;
  bool was_interrupted_ = true;
};

// Arm's pointer authentication signs a return address in the bits that addresses don't use. Linux
// has addresses of 48 bits, and Android of 39.
std::uint64_t without_signature(std::uint64_t address, AddressSpace& space) {
  if (!kHasLinkRegister) return address;
  for (const int bits : {48, 39}) {
    if (space.find(address) == nullptr) address &= (std::uint64_t{1} << bits) - 1;
  }
  return address;
}

}  // namespace

std::vector<const Function*> unwind(const perf::Sample& sample, AddressSpace& space,
                                    const Functions& functions, std::string_view last_module) {
  std::vector<const Function*> stack;
  bool follows_frame_pointers = false;
  for (StackWalk walk(sample); stack.size() < kDeepestStack;) {
    const std::uint64_t address = without_signature(walk.address(), space);
    AddressSpace::Mapping* mapping = space.find(address);
    if (mapping == nullptr) break;
    const Code generated{functions.generated};
    const Code& code =
        mapping->binary ? mapping->binary->code_at(address - mapping->bias(sample.pid), sample.pid)
                        : generated;
    stack.push_back(code.function);
    if (!last_module.empty() && code.function->module == last_module) return stack;
    if (code.rule && code.rule->is_outermost) return stack;
    if (!code.rule && stack.size() > 1 && walk[kFramePointer] == 0) return stack;
    // On Arm, a frame pointer doesn't say where its frame ends. The stack pointer is unknown from
    // then on, so the rules are of no more use.
    follows_frame_pointers = !code.rule || (follows_frame_pointers && kHasLinkRegister);
    if (!walk.step(follows_frame_pointers ? kByFramePointer : *code.rule)) break;
    if (walk[kProgramCounter] == 0) return stack;
  }
  stack.push_back(functions.unknown_callers);
  return stack;
}

}  // namespace lmprof::record
