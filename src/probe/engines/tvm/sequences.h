// Keeps the length of each sequence in TVM's KV caches, by following the calls that change them.
#pragma once

#include <cstdint>

#include "abi/records.h"

namespace lmprof::probe::tvm {

struct Sequence {
  std::int32_t depth = -1;   // -1 if unknown
  bool was_sampled = false;  // since it last changed
  abi::Id context = 0;       // of the model that evaluated it last
};

// A cache is known by its address.
using Cache = std::int64_t;

Sequence find_sequence(Cache cache, std::int64_t id);
void set_sequence(Cache cache, std::int64_t id, Sequence sequence);
void forget_sequence(Cache cache, std::int64_t id);
void forget_sequences(Cache cache);

}  // namespace lmprof::probe::tvm
