// The hooks on the C library, and the test for a program that they are wanted in.
#include <pthread.h>

#include <cstdarg>
#include <cstdio>
#include <optional>

#include "probe/allocator/hooks.h"
#include "probe/engines/onnxstream/engine.h"
#include "probe/engines/onnxstream/progress.h"
#include "probe/hooks/module.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/system.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::onnxstream {
namespace {

constexpr std::string_view kOpFormat = "#%i) %s (%s)\n";

// Searching every program would slow the start of all, so only those with its names are.
bool recognise() {
  const std::string_view name = program_name();
  if (!name.starts_with("sd") && name != "llm" && !name.starts_with("llm-") &&
      name.find("onnxstream") == std::string_view::npos)
    return false;
  Module program;
  for_each_module([&](const Module& first) {
    program = first;
    return true;
  });
  if (!program.has_constant("DiskPrefetchWeightsProvider::")) return false;
  if (program.has_constant(kOpFormat)) return true;
  session().engine_processes.fetch_add(1);
  note(
      "This build of OnnxStream, which names no version, prints its ops in a way that lmprof "
      "doesn't know, so its steps and ops were not observed.");
  return false;
}

// It is first asked before the hooks are installed, on one thread.
bool is_running() {
  static constinit std::optional<bool> known;
  if (!known) known = recognise();
  return *known;
}

int print(const char* format, va_list arguments) {
  int index = 0;
  const char* type = nullptr;
  const char* name = nullptr;
  if (format == kOpFormat) {
    va_list copy;
    va_copy(copy, arguments);
    index = va_arg(copy, int);
    type = va_arg(copy, const char*);
    name = va_arg(copy, const char*);
    va_end(copy);
  }
  end_op_at_output(index > 0);
  const int result = std::vprintf(format, arguments);
  const KeepErrno keep_errno;
  if (name != nullptr) begin_op(index, type, name);
  return result;
}

// A thunk can't pass on variable arguments, so these take the functions' places.
int own_printf(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int result = print(format, arguments);
  va_end(arguments);
  return result;
}

int own_fortified_printf(int, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int result = print(format, arguments);
  va_end(arguments);
  return result;
}

template <auto Function>
constinit Targets replaced{};

template <auto Function>
constexpr Hook replacement(std::string_view symbol) {
  return {symbol, Level::kPhase, {}, &replaced<Function>, [](std::size_t) {
            return reinterpret_cast<void*>(Function);
          }};
}

std::size_t on_fwrite(std::size_t (*real)(const char*, std::size_t, std::size_t, FILE*),
                      const char* text, std::size_t size, std::size_t count, FILE* file) {
  if (file == stdout) {
    const KeepErrno keep_errno;
    on_text({text, size * count});
  }
  return real(text, size, count, file);
}

// The number keeps apart the hooks of functions that take the same arguments.
template <int, class... Rest>
void on_delete(void (*real)(void*, Rest...), void* memory, Rest... rest) {
  on_free(memory);
  real(memory, rest...);
}

// It waits for the thread that reads ahead, or else reads by itself.
template <class Result, class... Args>
Result on_wait(Result (*real)(Args...), Args... args) {
  if (!is_evaluating()) return real(args...);
  const Ticks begin = now();
  const Result result = real(args...);
  const KeepErrno keep_errno;
  add_wait_for_weights(begin, now());
  return result;
}

constexpr auto kHooks = [] {
  std::array hooks = {
      replacement<own_printf>("printf"),
      replacement<own_fortified_printf>("__printf_chk"),
      hook<on_fwrite>("fwrite"),
      outer_hook<on_delete<0>>("free"),
      outer_hook<on_delete<1>>("_ZdlPv"),
      outer_hook<on_delete<2, std::size_t>>("_ZdlPvm"),
      hook<on_wait<ssize_t, int, void*, std::size_t>>("read"),
      hook<on_wait<std::size_t, void*, std::size_t, std::size_t, FILE*>>("fread"),
      hook<on_wait<int, void*, void*, int, const timespec*>>("pthread_cond_clockwait"),
#if !defined(__GLIBC__)  // which has two of this name, for different structs
      hook<on_wait<int, void*, void*, const timespec*>>("pthread_cond_timedwait"),
#endif
  };
  for (Hook& each : hooks) each.is_wanted = is_running;
  return hooks;
}();

}  // namespace

constinit const HookTable kLibcHooks = kHooks;

void time_allocator_if_running() {
  if (session().hooks == Level::kKernel && !session().times_allocations && is_running())
    allocator::start();
}

}  // namespace lmprof::probe::onnxstream
