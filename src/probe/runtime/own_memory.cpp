// Maps memory for the probe, and lists the mappings so that the hook on mlockall can skip them.
#include "probe/runtime/own_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>

#include "abi/session.h"

namespace lmprof::probe {
namespace {

struct Mapping {
  std::atomic<void*> memory;  // null while the entry is free
  std::atomic<std::size_t> bytes;
};

// The probe's mappings. Any that don't fit here are locked along with the program's.
std::array<Mapping, 2 * abi::kRingCount> mappings;

void* map_unlocked(std::size_t bytes, int flags, int file, off_t offset) {
#if defined(__linux__)
  // After mlockall(MCL_FUTURE), a new mapping is locked and filled at once. So this maps one page,
  // unlocks it, and grows it, which leaves the rest unlocked too.
  const auto page = static_cast<std::size_t>(getpagesize());
  void* first_page =
      mmap(nullptr, page, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, file, offset);
  if (first_page == MAP_FAILED) return MAP_FAILED;
  munlock(first_page, page);
  void* memory = mremap(first_page, page, bytes, MREMAP_MAYMOVE);
  if (memory == MAP_FAILED) munmap(first_page, page);
  return memory;
#else
  return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, file, offset);
#endif
}

}  // namespace

void* map_own_memory(std::size_t bytes, int file, std::size_t offset) {
  void* memory = map_unlocked(bytes, file < 0 ? MAP_PRIVATE | MAP_ANON : MAP_SHARED, file,
                              static_cast<off_t>(offset));
  if (memory == MAP_FAILED) return nullptr;
  adopt_own_memory(memory, bytes);
  return memory;
}

void adopt_own_memory(void* memory, std::size_t bytes) {
  const auto page = static_cast<std::size_t>(getpagesize());
  for (Mapping& mapping : mappings) {
    if (void* none = nullptr; !mapping.memory.compare_exchange_strong(none, memory)) continue;
    mapping.bytes = (bytes + page - 1) / page * page;
    return;
  }
}

void unmap_own_memory(void* memory, std::size_t bytes) {
  for (Mapping& mapping : mappings) {
    if (mapping.memory != memory) continue;
    mapping.bytes = 0;
    mapping.memory = nullptr;
    break;
  }
  munmap(memory, bytes);
}

AddressRange first_own_range_in(const AddressRange& range) {
  AddressRange first{range.end, range.end};
  for (const Mapping& mapping : mappings) {
    const auto begin = reinterpret_cast<std::uintptr_t>(mapping.memory.load());
    const AddressRange own{begin, begin + mapping.bytes};
    if (begin != 0 && own.overlaps(range) && own.begin < first.begin) first = own;
  }
  return first;
}

}  // namespace lmprof::probe
