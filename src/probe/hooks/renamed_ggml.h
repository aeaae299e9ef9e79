// Some builds put a prefix before all of ggml's symbols, so that several copies can share a
// process: llama.rn has lm_ggml_*, and whisper.rn has wsp_ggml_*. This file learns those prefixes
// from the symbols that are hooked, and looks ggml's functions up under them.
#pragma once

#include <cstring>
#include <string_view>

#include "probe/hooks/module.h"

namespace lmprof::probe {

// The end of a symbol from its last "ggml_" after a "_", or else the whole symbol.
inline const char* without_ggml_prefix(const char* symbol) {
  // Most of an engine's slots are C++'s, and those have the longest names.
  if (symbol[0] == '_' && symbol[1] == 'Z') return symbol;
  // This runs for every slot, and strstr would take three times as long.
  for (const char* next = std::strchr(symbol, 'g'); next != nullptr;
       next = std::strchr(next + 1, 'g')) {
    if (next[1] == 'g' && next != symbol && std::strncmp(next - 1, "_ggml_", 6) == 0) symbol = next;
  }
  return symbol;
}

inline std::string_view ggml_prefix_in(const char* symbol) {
  return {symbol, without_ggml_prefix(symbol)};
}

// Whether `function`, which has this symbol, belongs to a renamed ggml that may be hooked. If so,
// the lookups below know its prefix from now on. A program's own wrapper, such as
// app_ggml_graph_compute, takes other arguments and is refused.
bool admit_renamed_ggml(const char* symbol, const void* function);

// Whether the prefix is empty, or was admitted.
bool is_ggml_prefix(std::string_view prefix);

// The prefix of the libggml-base that the module holds. Empty if it has none, or holds none.
std::string_view ggml_prefix_of(const Module& base);

// A module's export of one of ggml's functions, under its own name or any admitted prefix.
void* find_ggml(const Module& module, const char* name);

// The first definition of the name under this prefix, in load order.
void* find_ggml_anywhere(std::string_view prefix, const char* name);

template <class Function>
bool bind_ggml(const Module& module, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(find_ggml(module, name));
  return function != nullptr;
}

// Whether the module defines one of ggml's functions and has no slot for it, as after inlining.
bool calls_ggml_directly(const Module& module, const char* name);

// A function that every libggml-base exports, and nothing else does.
inline constexpr char kOfGgmlBase[] = "ggml_type_name";

}  // namespace lmprof::probe
