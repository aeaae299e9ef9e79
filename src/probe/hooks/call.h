// A call to an engine's function, caught on its way there.
//
// Engines change their functions between releases, so a hook can't know what a call's arguments
// are. It never passes them on itself. Assembly saves every register that may hold one, and the
// function later gets those registers and the caller's stack, whatever they mean.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "probe/runtime/readable.h"

namespace lmprof::probe {

class Call;
extern "C" void lmprof_run_call(Call* call, std::size_t stack_bytes);

// As a hook's parameter, a struct of more than 16 bytes that is passed by value. Read it only once
// its layout is established, and before the call runs.
struct ByValue {
  const void* bytes;
};

// As a hook's first parameter, where a function puts a result that is not returned in registers.
struct ResultAddress {
  void* bytes;
};

// Over fifty times the largest struct that an engine is known to pass or return by value.
inline constexpr std::size_t kLargestStruct = 16 << 10;

// If a hook returns without calling `run` or `answer`, the stub jumps to the function, which then
// finds the very stack and return address that the caller left.
class Call {
 public:
  Call() = delete;  // only the assembly makes one

  const void* function() const { return function_; }
  // The return address. On Arm, the assembly keeps it just below the Call.
  const void* caller() const {
    return kIsArm ? reinterpret_cast<const void* const*>(this)[-1]
                  : from_word<const void*>(stack_[-1]);
  }
  void redirect(const void* function) { function_ = function; }
  // Changes one of the first six integer arguments, which are in registers on every platform.
  void set_argument(std::size_t index, std::uint64_t value) { integers_[index] = value; }

  // Runs the function, once. The caller gets all of its result, however much of it is read here.
  // The hook's frames now lie where the function looks for arguments, so it gets a copy of those.
  template <class Result = void>
  [[gnu::always_inline]] Result run() {
    lmprof_run_call(this, readable_bytes(stack_, stack_bytes_));
    if constexpr (!std::is_void_v<Result>) return from_word<Result>(integers_[kResultRegister]);
  }

  // Gives the caller this result, without running the function.
  void answer(std::intptr_t result) {
    integers_[kResultRegister] = static_cast<std::uint64_t>(result);
    is_answered_ = 1;
  }

  // Call it once a ByValue is known to be a `Struct`. `run` then copies 256 bytes of the stack and
  // not 16 KiB.
  template <class Struct>
  void expect_only() {
    static_assert(sizeof(Struct) <= kUsualStackBytes / 2);
    stack_bytes_ = kUsualStackBytes;
  }

  // Reads arguments from the first on. Floating-point ones have registers of their own, and are
  // left out.
  class Arguments {
   public:
    explicit Arguments(Call& call) : call_(&call) {}

    template <class Type>
    Type next() {
      if constexpr (std::is_same_v<Type, ByValue>) {
        call_->stack_bytes_ = kLargestStruct;
        return {kIsArm ? next<const void*>() : call_->stack_};
      } else if constexpr (std::is_same_v<Type, ResultAddress>) {
        return {kIsArm ? from_word<void*>(call_->integers_[kArgumentRegisters]) : next<void*>()};
      } else {
        const std::size_t index = read_++;
        return from_word<Type>(index < kArgumentRegisters
                                   ? call_->integers_[index]
                                   : call_->stack_[index - kArgumentRegisters]);
      }
    }

   private:
    Call* call_;
    std::size_t read_ = 0;
  };

  // For the code that hands a call to its hook.
  Arguments begin() {
    static_assert(offsetof(Call, vectors_) == 80 && offsetof(Call, function_) == 208 &&
                  offsetof(Call, stack_) == 216 && offsetof(Call, is_answered_) == 224 &&
                  sizeof(Call) == 240);
    stack_bytes_ = kUsualStackBytes;
    return Arguments(*this);
  }

 private:
#if defined(__aarch64__)
  static constexpr bool kIsArm = true;
#else
  static constexpr bool kIsArm = false;
#endif
  static constexpr std::size_t kArgumentRegisters = kIsArm ? 8 : 6;
  static constexpr std::size_t kResultRegister = kIsArm ? 0 : 6;
  // Room for 32 arguments beyond those in registers.
  static constexpr std::size_t kUsualStackBytes = 256;

  template <class Type>
  static Type from_word(std::uint64_t word) {
    static_assert(std::is_integral_v<Type> || std::is_pointer_v<Type>);
    if constexpr (std::is_pointer_v<Type>) {
      return reinterpret_cast<Type>(word);
    } else {
      return static_cast<Type>(word);
    }
  }

  // The assembly in call.cpp knows these by their offsets.
  std::array<std::uint64_t, 10> integers_;  // x0 to x8; or rdi, rsi, rdx, rcx, r8, r9 and rax
  [[maybe_unused]] std::array<std::array<std::uint64_t, 2>, 8> vectors_;
  const void* function_;
  const std::uint64_t* stack_;  // the caller's arguments that had no register
  std::uint64_t is_answered_;
  std::size_t stack_bytes_;
};

}  // namespace lmprof::probe
