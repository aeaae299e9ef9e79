// What patching a function's entry must know about one machine instruction.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lmprof::probe {

struct Instruction {
  enum class Kind : std::uint8_t {
    kUnknown,  // it could not be decoded
    kPlain,    // it does the same at any address
    kPadding,
    kLandingPad,   // where an indirect call may arrive
    kSignsReturn,  // Arm's landing pad that also signs the return address
    kUsesAddress,  // it reads or computes `target`, relative to its own place
    kJump,         // to `target`, as are the next two
    kBranch,       // a jump on a condition
    kCall,
    kIndirectCall,
    kImmovable,  // it is relative in another way, perhaps to `target`
  };

  Kind kind = Kind::kUnknown;
  std::uint8_t bytes = 0;
  std::uint8_t offset_at = 0;  // x86-64: where the 32 bits of a kUsesAddress lie in it
  bool jumps_indirectly = false;
  std::uintptr_t target = 0;
};

// `code` lies at the address at which it runs.
using Decode = Instruction (*)(const std::uint8_t* code, std::size_t bytes);

// The function of abi::kDisassemblerFile that gives the Decode for x86-64.
inline constexpr char kDisassemblerSymbol[] = "lmprof_decoder";

}  // namespace lmprof::probe
