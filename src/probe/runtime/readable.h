// Asks the kernel whether memory can be read, where reading it to find out could crash the engine.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "probe/runtime/keep_errno.h"

namespace lmprof::probe {

// Every page size is a multiple of this, so memory is readable or not in blocks of it.
inline constexpr std::uintptr_t kSmallestPage = 4096;

inline bool is_readable(const void* address) {
  // A hook is called from the same place again and again, so it asks about the same page.
  static thread_local constinit std::uintptr_t last_readable = 0;
  const std::uintptr_t page = reinterpret_cast<std::uintptr_t>(address) & ~(kSmallestPage - 1);
  if (page == 0) return false;
  if (page == last_readable) return true;
  // rt_sigprocmask reads its mask from the address before it rejects the invalid request. So it
  // fails with EFAULT exactly if the page can't be read, and changes nothing. Sandboxes allow the
  // call, since the C library makes it too.
  constexpr int kNoSuchRequest = -1;
  const KeepErrno keep_errno;
  if (syscall(SYS_rt_sigprocmask, kNoSuchRequest, page, nullptr, sizeof(std::uint64_t)) != 0 &&
      errno == EFAULT) {
    return false;
  }
  last_readable = page;
  return true;
}

// How many of the `bytes` from `start` on can be read. The byte before `start` must be readable.
inline std::size_t readable_bytes(const void* start, std::size_t bytes) {
  const auto* begin = static_cast<const std::byte*>(start);
  std::size_t known = -reinterpret_cast<std::uintptr_t>(start) % kSmallestPage;
  while (known < bytes && is_readable(begin + known)) known += kSmallestPage;
  return std::min(known, bytes);
}

}  // namespace lmprof::probe
