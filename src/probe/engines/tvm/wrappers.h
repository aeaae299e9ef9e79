// Replaces one of TVM's function objects by one that calls the probe first. C++ callers jump
// straight to a function object's code, so there is no import slot to hook.
#pragma once

#include "probe/engines/tvm/token_loop.h"

namespace lmprof::probe::tvm {

struct Wrapper;
using Body = int (*)(const Wrapper& wrapper, Arguments arguments, Any* result);

struct Wrapper {
  Body body;
  Stage stage{};
  NameId name = 0;
  Model model{};
  const void* module = nullptr;
  Library library{};
  Object* function = nullptr;

  int call(Arguments arguments, Any* result) const {
    return library.call(function, arguments.data(), static_cast<std::int32_t>(arguments.size()),
                        result);
  }
};

// Whether the tvm-ffi that holds `function` has the layouts in ffi.h. If not, a note says so.
bool is_known_release(const void* function);

// Replaces `function` by a wrapper around it, or leaves it alone if that fails. `beside` is any
// function in tvm-ffi's library.
void wrap(Object*& function, Wrapper wrapper, const void* beside);

}  // namespace lmprof::probe::tvm
