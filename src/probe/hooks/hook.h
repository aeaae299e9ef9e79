// A hook on an engine takes the Call, then as many of the call's arguments as it wants to read:
//
//   void on_decode(Call& call, Context* context);
//   hook<on_decode>("llama_decode")
//
// Where a standard fixes a function's signature, as for libc, OpenCL and ONNX Runtime's table, a
// hook may instead take the real function and all its arguments, and can then change them:
//
//   cl_int on_finish(cl_int (*real)(cl_command_queue), cl_command_queue queue);
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>

#include "abi/session.h"
#include "probe/hooks/call.h"

namespace lmprof::probe {

// One process may hold several copies of a library, such as ggml's variants for each CPU. Each copy
// of a function gets a thunk of its own, which passes that copy to the hook.
inline constexpr std::size_t kMaxCopies = 16;
using Targets = std::array<std::atomic<void*>, kMaxCopies>;

// Whose function a hook is on. Only an engine's shows that there is something to record.
enum class Owner { kEngine, kAllocator, kVulkanLoader, kHost };

struct Hook {
  std::string_view symbol;
  abi::Level level;                  // the lowest at which it is installed
  std::string_view only_calls_from;  // if set, part of the file name of the calling module
  void (*body)(Call&) = nullptr;     // for a hook that takes a Call
  Targets* targets = nullptr;        // with `thunk`, for a hook that takes the real function
  void* (*thunk)(std::size_t copy) = nullptr;
  Owner owner = Owner::kEngine;
  bool is_outer = false;
  std::string_view
      superseded_version{};       // a symbol version that behaves differently, and is not hooked
  bool (*is_wanted)() = nullptr;  // whether to install it here; null for always
  void (*on_export)(void* function) = nullptr;  // set only by export_watch
  const char* needs_slot_of = nullptr;          // set only by only_with
  const char* virtual_table = nullptr;          // set only by in_virtual_table
  // These two are for an engine that is linked into the program: see entries/entries.h.
  bool (*is_stand_in)(std::string_view symbol) = nullptr;  // set only by with_stand_ins
  bool is_optional = false;                                // the others can do without it
};

using HookTable = std::span<const Hook>;

namespace detail {

template <auto Body>
struct Thunks;

template <class Result, class... Args, Result (*Body)(Result (*)(Args...), Args...)>
struct Thunks<Body> {
  using Function = Result (*)(Args...);
  static inline Targets targets;

  // A hook that runs once a token finds the caches cold, and pays for each page of code that it
  // touches. So the bodies lie together, and apart from the thunks that hardly anyone needs.
  [[gnu::hot, gnu::noinline]] static Result run(Args... args, std::size_t copy) {
    return Body(reinterpret_cast<Function>(targets[copy].load(std::memory_order_relaxed)), args...);
  }
  [[gnu::hot]] static Result first(Args... args) { return run(args..., 0); }
  template <std::size_t Copy>
  [[gnu::cold]] static Result other(Args... args) {
    return run(args..., Copy);
  }

  static void* thunk(std::size_t copy) {
    static constexpr auto kAll = []<std::size_t... Copies>(std::index_sequence<Copies...>) {
      return std::array<Function, kMaxCopies>{&first, &other<Copies + 1>...};
    }(std::make_index_sequence<kMaxCopies - 1>());
    return reinterpret_cast<void*>(kAll[copy]);
  }
};

template <auto Body>
struct CallBody;

template <class... Parameters, void (*Body)(Call&, Parameters...)>
struct CallBody<Body> {
  [[gnu::hot]] static void run(Call& call) {
    [[maybe_unused]] Call::Arguments arguments = call.begin();
    // Braces evaluate from left to right.
    const std::tuple<Parameters...> values{arguments.next<Parameters>()...};
    [&]<std::size_t... Places>(std::index_sequence<Places...>) {
      Body(call, std::get<Places>(values)...);
    }(std::index_sequence_for<Parameters...>());
  }
};

template <class Function>
constexpr bool kTakesCall = false;
template <class... Parameters>
constexpr bool kTakesCall<void (*)(Call&, Parameters...)> = true;

}  // namespace detail

template <auto Body>
constexpr Hook hook(std::string_view symbol, abi::Level level = abi::Level::kPhase,
                    std::string_view only_calls_from = {}) {
  Hook made{symbol, level, only_calls_from};
  if constexpr (detail::kTakesCall<decltype(Body)>) {
    made.body = &detail::CallBody<Body>::run;
  } else {
    made.targets = &detail::Thunks<Body>::targets;
    made.thunk = &detail::Thunks<Body>::thunk;
  }
  return made;
}

// A hook on the C or C++ runtime, which every process gets.
template <auto Body>
constexpr Hook host_hook(std::string_view symbol, std::string_view superseded_version = {}) {
  Hook made = hook<Body>(symbol);
  made.superseded_version = superseded_version;
  made.owner = Owner::kHost;
  return made;
}

// A hook that wraps the probe's own hook of that name, if there is one, and gets that hook as its
// real function.
template <auto Body>
constexpr Hook outer_hook(std::string_view symbol) {
  Hook outer = hook<Body>(symbol);
  outer.is_outer = true;
  return outer;
}

// A hook that would mislead without the hook on another of ggml's functions. It is left out of a
// module that calls that function directly, as link-time optimisation has it do with a small one.
constexpr Hook only_with(const char* other_function, Hook made) {
  made.needs_slot_of = other_function;
  return made;
}

// A hook on a virtual method, which is also put into a class's table, such as "_ZTV5Model".
constexpr Hook in_virtual_table(const char* table, Hook made) {
  made.virtual_table = table;
  return made;
}

// In a static build, a small function is inlined into its callers in the same file. The hook then
// also goes on the functions that it passes its arguments on to, and may run twice for one call.
constexpr Hook with_stand_ins(bool (*is_stand_in)(std::string_view symbol), Hook made) {
  made.is_stand_in = is_stand_in;
  return made;
}

// A hook that is installed only if `is_wanted` says so then.
constexpr Hook only_if(bool (*is_wanted)(), Hook made) {
  made.is_wanted = is_wanted;
  return made;
}

// Hooks nothing, but calls `on_export` for each module that exports the function. It is for a
// function that a library calls while it is being loaded, before its slots can be patched.
// `on_export` runs inside the loader, and perhaps more than once for a module.
constexpr Hook export_watch(std::string_view symbol, void (*on_export)(void* function)) {
  return {.symbol = symbol, .level = abi::Level::kPhase, .on_export = on_export};
}

// What a thunk or a stub stands for.
struct Hooked {
  void* function;
  const Hook* hook;
};

}  // namespace lmprof::probe
