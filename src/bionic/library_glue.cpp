// The few names that Bionic leaves to the NDK's start files, or lacks in its oldest supported
// release. Every library links them for itself.
#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier): the C library's names
extern "C" {

// Its address identifies this library to the C library.
void* __dso_handle = &__dso_handle;

void* memalign(std::size_t alignment, std::size_t bytes);
int memcmp(const void* left, const void* right, std::size_t bytes);
int __cxa_atexit(void (*function)(void*), void* argument, void* library);
void __cxa_finalize(void* library);
int __register_atfork(void (*)(), void (*)(), void (*)(), void* library);

int atexit(void (*function)()) {
  return __cxa_atexit([](void* given) { reinterpret_cast<void (*)()>(given)(); },
                      reinterpret_cast<void*>(function), &__dso_handle);
}

int pthread_atfork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  return __register_atfork(before, in_parent, in_child, &__dso_handle);
}

// Bionic has this from API 28 on.
void* aligned_alloc(std::size_t alignment, std::size_t bytes) { return memalign(alignment, bytes); }

// The compiler calls this where only equality matters. The attribute keeps it from doing so here.
[[clang::no_builtin]] int bcmp(const void* left, const void* right, std::size_t bytes) {
  return memcmp(left, right, bytes);
}

#if defined(__aarch64__)
// The compiler calls this for __builtin___clear_cache. Cache lines have 16 bytes at least.
void __clear_cache(void* start, void* end) {
  constexpr std::uintptr_t kLineBytes = 16;
  const char* begin =
      static_cast<char*>(start) - reinterpret_cast<std::uintptr_t>(start) % kLineBytes;
  for (const char* line = begin; line < end; line += kLineBytes)
    asm volatile("dc cvau, %0" : : "r"(line) : "memory");
  asm volatile("dsb ish" : : : "memory");
  for (const char* line = begin; line < end; line += kLineBytes)
    asm volatile("ic ivau, %0" : : "r"(line) : "memory");
  asm volatile("dsb ish; isb" : : : "memory");
}
#endif

[[gnu::destructor]] static void on_unload() { __cxa_finalize(&__dso_handle); }
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)
