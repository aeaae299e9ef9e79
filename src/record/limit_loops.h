// Loops that keep one core as busy as it can be, with the widest vectors that it has.
#pragma once

#include <cstddef>
#include <span>

namespace lmprof::record {

// Each runs for well under a millisecond, and gives the operations that it did: none on an x86 core
// from before AVX2.
double multiply_floats();

double multiply_bytes();

// The size is a multiple of 4 KiB.
void read_memory(std::span<const std::byte> memory);

}  // namespace lmprof::record
