// The probe's functions that the Python hooks in _lmprof call through ctypes, which looks them up
// by name.
#pragma once

#include <span>
#include <string_view>

namespace lmprof::probe::python {

struct Function {
  // Takes a function, or a lambda that captures nothing.
  Function(std::string_view its_name, auto function)
      : name(its_name), address(reinterpret_cast<void*>(+function)) {}

  std::string_view name;
  void* address;
};

// The address of the function of that name, or null.
inline void* find_in(std::span<const Function> functions, std::string_view name) {
  for (const Function& function : functions) {
    if (function.name == name) return function.address;
  }
  return nullptr;
}

// Finds one of the functions that all engines share, which _lmprof/probe.py declares. Null for
// another name.
void* find_function(std::string_view name);

}  // namespace lmprof::probe::python
