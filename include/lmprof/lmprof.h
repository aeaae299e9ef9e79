// lmprof's markers, for C99 and C++ with GCC or Clang. docs/tasks/markers.md is the manual.
//
// This header alone is enough for a program that is run by `lmprof record`. To record from inside
// the process, link liblmprof.a and call lmprof_start. Define LMPROF_DISABLE to compile it all out.
//
// Any thread may call anything here, but not from a signal handler. Names are copied.
#ifndef LMPROF_LMPROF_H
#define LMPROF_LMPROF_H

// NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Something that has begun. It may be copied, and ended on another thread.
typedef struct lmprof_marker {
  uint64_t opaque[6];
} lmprof_marker;

// A stretch of the program's time. Ranges may nest and overlap.
static inline lmprof_marker lmprof_range_begin(const char* name);
// A part of inference. "prefill", "decode" and "sampling" give speeds and each token's latency.
static inline lmprof_marker lmprof_phase_begin(const char* name);
// One operation, such as ("ffn_up", "MUL_MAT", 3). `op` may be NULL, and `layer` -1.
static inline lmprof_marker lmprof_kernel_begin(const char* name, const char* op, int layer);

// Ends any of the three.
static inline void lmprof_end(lmprof_marker* marker);
static inline void lmprof_phase_end(lmprof_marker* phase, uint32_t tokens);
// Ends a phase that did not do its work, so that it is kept out of the speeds.
static inline void lmprof_phase_fail(lmprof_marker* phase);

// One reading of something that changes over time. `unit` may be NULL.
static inline void lmprof_counter(const char* name, double value, const char* unit);

// For skipping work that only a marker needs, such as formatting its name.
static inline int lmprof_is_recording(void);

#ifndef LMPROF_DISABLE
// These three are in liblmprof.a. Each gives NULL, or a message that says what went wrong and how
// to fix it, which lasts until the thread's next call to one of them.

// Records to a file until lmprof_stop or exit. Under `lmprof record`, neither does anything.
const char* lmprof_start(const char* path);
const char* lmprof_stop(void);
// Records the ops of a ggml that is linked into the program. Call it before making a context.
const char* lmprof_attach_ggml(void);
#else
static inline const char* lmprof_start(const char* path) { return (void)path, (const char*)NULL; }
static inline const char* lmprof_stop(void) { return NULL; }
static inline const char* lmprof_attach_ggml(void) { return NULL; }
#endif

// The rest is how they work. Programs carry it compiled in, so the table only grows at its end.

typedef struct lmprof_api {
  size_t size;
  void (*range_begin)(lmprof_marker* marker, const char* name);
  void (*phase_begin)(lmprof_marker* marker, const char* name);
  void (*kernel_begin)(lmprof_marker* marker, const char* name, const char* op, int layer);
  void (*end)(lmprof_marker* marker, uint32_t tokens, int failed);
  void (*counter)(const char* name, double value, const char* unit);
  const char* (*attach_ggml)(const void* functions);
} lmprof_api;

#ifdef LMPROF_DISABLE
static inline const lmprof_api* lmprof_current_api(void) { return NULL; }
#else
// Null while nothing records. It is weak, so that all who include this header share one.
extern const lmprof_api* lmprof_api_table;
// NOLINTNEXTLINE(misc-definitions-in-headers)
__attribute__((weak, visibility("default"))) const lmprof_api* lmprof_api_table = NULL;

static inline const lmprof_api* lmprof_current_api(void) {
  return __atomic_load_n(&lmprof_api_table, __ATOMIC_RELAXED);
}

#ifdef __linux__
// Weak references, so that a program needs no -ldl and a static one gets no loader.
static void* lmprof_dlsym(void*, const char*) __attribute__((weakref("dlsym")));
static char* lmprof_dlerror(void) __attribute__((weakref("dlerror")));

__attribute__((constructor(101))) static void lmprof_find_probe(void) {
  const lmprof_api* (*find)(void) = NULL;
  void* address = NULL;
  if (lmprof_current_api() || !lmprof_dlsym || !lmprof_dlerror) return;
  address = lmprof_dlsym(NULL, "lmprof_marker_api");
  __builtin_memcpy(&find, &address, sizeof(find));
  if (find) {
    __atomic_store_n(&lmprof_api_table, find(), __ATOMIC_RELEASE);
  } else {
    lmprof_dlerror();
  }
}
#endif
#endif

// A marker's address is taken only inside the branch, so that outside it there is nothing to store.
#define LMPROF_IF_RECORDING(api)                \
  const lmprof_api* api = lmprof_current_api(); \
  if (__builtin_expect(api != NULL, 0) && (__atomic_thread_fence(__ATOMIC_ACQUIRE), 1))

static inline lmprof_marker lmprof_no_marker(void) {
  const lmprof_marker none = {{0, 0, 0, 0, 0, 0}};
  return none;
}

static inline lmprof_marker lmprof_range_begin(const char* name) {
  LMPROF_IF_RECORDING(api) {
    lmprof_marker marker;
    api->range_begin(&marker, name);
    return marker;
  }
  return lmprof_no_marker();
}

static inline lmprof_marker lmprof_phase_begin(const char* name) {
  LMPROF_IF_RECORDING(api) {
    lmprof_marker marker;
    api->phase_begin(&marker, name);
    return marker;
  }
  return lmprof_no_marker();
}

static inline lmprof_marker lmprof_kernel_begin(const char* name, const char* op, int layer) {
  LMPROF_IF_RECORDING(api) {
    lmprof_marker marker;
    api->kernel_begin(&marker, name, op, layer);
    return marker;
  }
  return lmprof_no_marker();
}

static inline void lmprof_end_as(lmprof_marker* marker, uint32_t tokens, int failed) {
  LMPROF_IF_RECORDING(api) {
    lmprof_marker copy = marker ? *marker : lmprof_no_marker();
    api->end(&copy, tokens, failed);
    if (marker) *marker = lmprof_no_marker();
  }
}

static inline void lmprof_end(lmprof_marker* marker) { lmprof_end_as(marker, 0, 0); }
static inline void lmprof_phase_fail(lmprof_marker* phase) { lmprof_end_as(phase, 0, 1); }
static inline void lmprof_phase_end(lmprof_marker* phase, uint32_t tokens) {
  lmprof_end_as(phase, tokens, 0);
}

static inline void lmprof_counter(const char* name, double value, const char* unit) {
  LMPROF_IF_RECORDING(api) { api->counter(name, value, unit); }
}

static inline int lmprof_is_recording(void) { return lmprof_current_api() != NULL; }

#undef LMPROF_IF_RECORDING

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*,readability-identifier-naming)

#endif
