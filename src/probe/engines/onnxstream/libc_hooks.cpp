// The hooks on the C library through which OnnxStream is followed, and the check that this program
// is OnnxStream.
#include <pthread.h>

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

// Looks for OnnxStream's strings in the program. Only programs with one of its names are searched,
// so that others start no slower.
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

// Whether this program is OnnxStream. It needs no lock: the first call comes before the hooks are
// installed, on one thread.
bool is_running() {
  static constinit std::optional<bool> known;
  if (!known) known = recognise();
  return *known;
}

void on_printf(Call& call, const char* format, int index, const char* type, const char* name) {
  const bool is_op = format == kOpFormat;
  end_op_at_output(is_op && index > 0);
  if (!is_op) return;
  call.run();
  const KeepErrno keep_errno;
  begin_op(index, type, name);
}

void on_fortified_printf(Call& call, int /*flag*/, const char* format, int index, const char* type,
                         const char* name) {
  on_printf(call, format, index, type, name);
}

void on_fwrite(Call&, const char* text, std::size_t size, std::size_t count, FILE* file) {
  const KeepErrno keep_errno;
  if (file == stdout) on_text({text, size * count});
}

void on_delete(Call&, void* memory) { on_free(memory); }

// OnnxStream gets its weights by waiting for a thread that reads ahead, or by reading them itself.
// Both count as waiting for weights.
void on_wait(Call& call) {
  if (!is_evaluating()) return;
  const Ticks begin = now();
  call.run();
  const KeepErrno keep_errno;
  add_wait_for_weights(begin, now());
}

constexpr auto kLibcTable = [] {
  std::array hooks = {
      hook<on_printf>("printf"),
      hook<on_fortified_printf>("__printf_chk"),
      hook<on_fwrite>("fwrite"),
      outer_hook<on_delete>("free"),
      outer_hook<on_delete>("_ZdlPv"),
      outer_hook<on_delete>("_ZdlPvm"),
      hook<on_wait>("read"),
      hook<on_wait>("fread"),
      hook<on_wait>("pthread_cond_clockwait"),
#if !defined(__GLIBC__)  // glibc has two versions of it, for different structs
      hook<on_wait>("pthread_cond_timedwait"),
#endif
  };
  for (Hook& each : hooks) each.is_wanted = is_running;
  return hooks;
}();

}  // namespace

constinit const HookTable kLibcHooks = kLibcTable;

void time_allocator_if_running() {
  if (session().hooks == Level::kKernel && !session().times_allocations && is_running())
    allocator::start();
}

}  // namespace lmprof::probe::onnxstream
