// The hook on mlockall. That call would make all of the probe's memory resident, and the kernel
// refuses the call once a process maps more than it may lock. So the hook locks the program's
// mappings, one by one, and gives the answer that the program alone would have got.
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/hooks/module.h"
#include "probe/host/hooks.h"
#include "probe/runtime/mappings.h"
#include "probe/runtime/own_memory.h"

namespace lmprof::probe::host {
namespace {

// MCL_ONFAULT and MLOCK_ONFAULT, which older headers lack.
constexpr int kAllOnFault = 4;
constexpr int kRangeOnFault = 1;

// Visits the mapped ranges that are not the probe's. The kernel merges neighbouring mappings, so
// one may be only partly the probe's.
bool for_each_range_of_program(auto visit) {
  const AddressRange library = module_containing(&kLockedMemoryHooks).pages();
  return for_each_mapping([&](const MappedRange& mapping) {
    AddressRange rest = mapping.range;
    while (rest.begin < rest.end) {
      AddressRange own = first_own_range_in(rest);
      if (library.overlaps(rest) && library.begin < own.begin) own = library;
      if (rest.begin < own.begin) visit(AddressRange{rest.begin, own.begin});
      rest.begin = own.end;
    }
  });
}

bool program_fits_limit() {
  constexpr std::uintptr_t kKernelAddresses = std::uintptr_t{1} << 63;  // such as [vsyscall]
  std::size_t bytes = 0;
  rlimit limit{};
  return for_each_range_of_program([&](AddressRange range) {
           if (range.begin < kKernelAddresses) bytes += range.end - range.begin;
         }) &&
         getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && bytes <= limit.rlim_cur;
}

int on_lock_all(int (*real)(int), int flags) {
  if ((flags & MCL_CURRENT) == 0) return real(flags);
  const int errno_before = errno;
  // With MCL_ONFAULT the kernel checks the limits, but makes nothing resident.
  if (real(flags | kAllOnFault) != 0 && (errno != ENOMEM || !program_fits_limit()))
    return real(flags);
  munlockall();
  if ((flags & MCL_FUTURE) != 0) real(flags & ~MCL_CURRENT);
  // Like mlockall, this passes over what can't be made resident.
  const bool is_locked = for_each_range_of_program([&](AddressRange range) {
    syscall(SYS_mlock2, range.begin, range.end - range.begin,
            (flags & kAllOnFault) != 0 ? kRangeOnFault : 0);
  });
  errno = errno_before;
  return is_locked ? 0 : real(flags);
}

constexpr std::array kLockedMemoryTable = {host_hook<on_lock_all>("mlockall")};

}  // namespace

constinit const HookTable kLockedMemoryHooks = kLockedMemoryTable;

}  // namespace lmprof::probe::host
