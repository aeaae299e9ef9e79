// Passes a call on to each engine in a list, for both of the probe's entry points.
#pragma once

#include <algorithm>
#include <array>

#include "probe/engines/engine.h"
#include "probe/python/functions.h"

namespace lmprof::probe {

// The engines' hook tables, and then the others.
template <const auto& Engines, std::size_t Count>
constexpr auto hook_tables_of(const std::array<const HookTable*, Count>& others) {
  constexpr std::size_t kOfEngines = [] {
    std::size_t count = 0;
    for (const Engine& engine : Engines) count += engine.hooks.size();
    return count;
  }();
  std::array<const HookTable*, kOfEngines + Count> tables{};
  auto* next = tables.data();
  for (const Engine& engine : Engines) next = std::ranges::copy(engine.hooks, next).out;
  std::ranges::copy(others, next);
  return tables;
}

// Calls that function of every engine that has it.
template <class... Arguments>
void tell_engines(std::span<const Engine> engines, void (*Engine::*function)(Arguments...),
                  Arguments... arguments) {
  for (const Engine& engine : engines) {
    if (engine.*function != nullptr) (engine.*function)(arguments...);
  }
}

inline void* find_python_function(std::span<const Engine> engines, std::string_view name) {
  for (const Engine& engine : engines) {
    if (engine.find_python_function == nullptr) continue;
    if (void* function = engine.find_python_function(name)) return function;
  }
  return python::find_function(name);
}

}  // namespace lmprof::probe
