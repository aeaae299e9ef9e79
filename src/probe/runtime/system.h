// The program's name and the thread's id and name, which Linux, Android and macOS each give in
// their own way.
#pragma once

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdlib>

#if defined(__linux__)
#include <sys/prctl.h>
#include <sys/syscall.h>
#endif

#if defined(__BIONIC__)
extern "C" const char* getprogname();  // the build without the NDK has no header for it
#endif

namespace lmprof::probe {

inline const char* program_name() {
#if defined(__BIONIC__) || defined(__APPLE__)
  return getprogname();
#else
  return program_invocation_short_name;
#endif
}

inline std::int32_t thread_id() {
#if defined(__APPLE__)
  // Reports recognise the main thread by an id equal to the process's.
  std::uint64_t id = 0;
  pthread_threadid_np(nullptr, &id);
  return pthread_main_np() != 0 ? getpid() : static_cast<std::int32_t>(id & INT32_MAX);
#else
  return static_cast<std::int32_t>(syscall(SYS_gettid));
#endif
}

inline std::array<char, 64> thread_name() {
  std::array<char, 64> name{};
#if defined(__APPLE__)
  pthread_getname_np(pthread_self(), name.data(), name.size());
#else
  prctl(PR_GET_NAME, name.data());
#endif
  return name;
}

}  // namespace lmprof::probe
