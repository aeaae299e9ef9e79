// A hook on a function that an engine calls for every op, where a Call would double a span's cost.
//
// Its thunks declare every register that may hold an argument, so the compiler keeps those where
// they are, and saves only what the hook's own code would overwrite. The hook is a struct with an
// `around` function. That gets `run`, which calls the real function with all those registers, and
// the call's first two arguments:
//
//   static Results around(auto run, void* first, void* second) { ...; return run(); }
//
// `return run()` compiles to a jump, so the function finds the caller's stack too. If a hook has
// code after `run()`, arguments on the stack are not passed on.
//
// Any call in `around` makes the compiler save registers, even where it isn't reached. So a hook
// may first try the usual case without one. If that returns true, `around` is skipped:
//
//   static bool at_once(void* first, void* second);
#pragma once

#include "probe/hooks/hook.h"

namespace lmprof::probe {

// The two registers in which integer results come back. It is no struct, because the compiler would
// then not turn `return run()` into a jump.
using Results = __uint128_t;

namespace detail {

#if defined(__aarch64__)
inline constexpr std::size_t kIntegerRegisters = 8;
#else
inline constexpr std::size_t kIntegerRegisters = 6;
#endif
inline constexpr std::size_t kVectorRegisters = 8;

template <std::size_t>
using AnyWord = void*;
using Vector [[gnu::vector_size(16)]] = std::uint64_t;
template <std::size_t>
using AnyVector = Vector;

template <class Body, class = std::make_index_sequence<kIntegerRegisters - 2>,
          class = std::make_index_sequence<kVectorRegisters>>
struct QuickThunks;

template <class Body, std::size_t... Words, std::size_t... Vectors>
struct QuickThunks<Body, std::index_sequence<Words...>, std::index_sequence<Vectors...>> {
  using Function = Results (*)(void*, void*, AnyWord<Words>..., AnyVector<Vectors>...);
  static inline Targets targets;

  template <std::size_t Copy>
  [[gnu::hot]] static Results of_copy(void* first, void* second, AnyWord<Words>... words,
                                      AnyVector<Vectors>... vectors) {
    Function next = &around_copy<Copy>;
    if constexpr (requires { Body::at_once(first, second); }) {
      if (Body::at_once(first, second))
        next = reinterpret_cast<Function>(targets[Copy].load(std::memory_order_relaxed));
    }
    return next(first, second, words..., vectors...);
  }

  template <std::size_t Copy>
  [[gnu::hot, gnu::noinline]] static Results around_copy(void* first, void* second,
                                                         AnyWord<Words>... words,
                                                         AnyVector<Vectors>... vectors) {
    const auto run = [=]() __attribute__((always_inline)) {
      return reinterpret_cast<Function>(targets[Copy].load(std::memory_order_relaxed))(
          first, second, words..., vectors...);
    };
    return Body::around(run, first, second);
  }

  static void* thunk(std::size_t copy) {
    static constexpr auto kAll = []<std::size_t... Copies>(std::index_sequence<Copies...>) {
      return std::array<Function, kMaxCopies>{&of_copy<Copies>...};
    }(std::make_index_sequence<kMaxCopies>());
    return reinterpret_cast<void*>(kAll[copy]);
  }
};

}  // namespace detail

template <class Body>
constexpr Hook quick_hook(std::string_view symbol) {
  return {.symbol = symbol,
          .level = abi::Level::kKernel,
          .targets = &detail::QuickThunks<Body>::targets,
          .thunk = &detail::QuickThunks<Body>::thunk};
}

}  // namespace lmprof::probe
