// Memory that the probe maps for itself. Most of it is never touched, so it must stay out of what a
// program locks with mlockall.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lmprof::probe {

struct AddressRange {
  std::uintptr_t begin;
  std::uintptr_t end;

  bool overlaps(const AddressRange& other) const { return begin < other.end && other.begin < end; }
};

// Maps zeroed private memory, or with a `file`, that part of it as shared memory. Null on failure.
void* map_own_memory(std::size_t bytes, int file = -1, std::size_t offset = 0);
// Adds memory that was mapped in another way to the list of the probe's mappings.
void adopt_own_memory(void* memory, std::size_t bytes);
void unmap_own_memory(void* memory, std::size_t bytes);

// The lowest of the probe's mappings that overlaps `range`. If none does, an empty range at the end
// of `range`.
AddressRange first_own_range_in(const AddressRange& range);

}  // namespace lmprof::probe
