// Collects Android's ATrace, the NDK's <android/trace.h>. Calls go on to the system's tracer too.
#include <array>

#include "probe/markers/annotations.h"
#include "probe/markers/held_ranges.h"
#include "probe/runtime/hash.h"

namespace lmprof::probe::markers {
namespace {

constexpr char kStack = 0;

std::uint64_t key_of(const char* name, std::int32_t cookie) {
  const std::string_view text = name != nullptr ? name : "";
  return mix(hash_text(text), static_cast<std::uint32_t>(cookie));
}

// Programs skip their annotations unless ATrace_isEnabled returns true.
bool on_is_enabled(bool (*real)()) { return real() || level() != Level::kOff; }

void on_begin(void (*real)(const char*), const char* name) {
  real(name);
  push_range(&kStack, name, 0);
}

void on_end(void (*real)()) {
  pop_range(&kStack);
  real();
}

void on_begin_async(void (*real)(const char*, std::int32_t), const char* name,
                    std::int32_t cookie) {
  real(name, cookie);
  start_range(key_of(name, cookie), name, 0);
}

void on_end_async(void (*real)(const char*, std::int32_t), const char* name, std::int32_t cookie) {
  end_range(key_of(name, cookie));
  real(name, cookie);
}

void on_counter(void (*real)(const char*, std::int64_t), const char* name, std::int64_t value) {
  count(name, static_cast<double>(value), nullptr);
  real(name, value);
}

constexpr std::array kATraceTable = {
    hook<on_is_enabled>("ATrace_isEnabled"),
    hook<on_begin>("ATrace_beginSection"),
    hook<on_end>("ATrace_endSection"),
    hook<on_begin_async>("ATrace_beginAsyncSection"),
    hook<on_end_async>("ATrace_endAsyncSection"),
    hook<on_counter>("ATrace_setCounter"),
};

}  // namespace

constinit const HookTable kATraceHooks = kATraceTable;

}  // namespace lmprof::probe::markers
