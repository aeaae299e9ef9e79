// Creates tvm-ffi function objects that run the probe's code around one of TVM's functions.
#include "probe/engines/tvm/wrappers.h"

#include <cstdlib>
#include <new>

#include "probe/runtime/keep_errno.h"

namespace lmprof::probe::tvm {
namespace {

thread_local constinit Library library{};
thread_local constinit const void* bound_beside = nullptr;

int run(void* self, const Any* arguments, std::int32_t count, Any* result) {
  const auto& wrapper = *static_cast<const Wrapper*>(self);
  return wrapper.body(wrapper, {arguments, static_cast<std::size_t>(count)}, result);
}

void destroy(void* self) {
  const auto& wrapper = *static_cast<const Wrapper*>(self);
  wrapper.library.release(wrapper.function);
  std::free(self);
}

}  // namespace

bool is_known_release(const void* function) {
  const KeepErrno keep_errno;
  if (bound_beside != function) bound_beside = library.bind_beside(function) ? function : nullptr;
  return bound_beside != nullptr;
}

void wrap(Object*& function, Wrapper wrapper, const void* beside) {
  const KeepErrno keep_errno;
  if (!is_known_release(beside)) return;
  wrapper.library = library;
  wrapper.function = function;
  void* memory = std::malloc(sizeof(Wrapper));
  Object* made = nullptr;
  if (memory != nullptr &&
      library.create_function(new (memory) Wrapper(wrapper), run, destroy, &made) == 0) {
    function = made;
  } else {
    std::free(memory);
  }
}

}  // namespace lmprof::probe::tvm
