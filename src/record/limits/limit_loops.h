// The loops that measure a core's peak arithmetic and memory bandwidth. Each keeps one core as busy
// as it can be, with the widest vectors that it has.
#pragma once

#include <cstddef>
#include <span>

namespace lmprof::record {

// Both run for well under a millisecond, and give the number of operations that they did. That is 0
// on an x86 core without AVX2.
double multiply_floats();

double multiply_bytes();

// Reads each cache line once. The size must be a multiple of 4 KiB.
void read_memory(std::span<const std::byte> memory);

}  // namespace lmprof::record
