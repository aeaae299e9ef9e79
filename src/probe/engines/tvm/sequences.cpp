// A fixed table of the length of each sequence in TVM's KV caches, keyed by cache and sequence id.
#include "probe/engines/tvm/sequences.h"

#include <array>
#include <atomic>

#include "probe/runtime/hash.h"

namespace lmprof::probe::tvm {
namespace {

// A hash table without chaining. Ids count up, so live sequences rarely collide. One that is
// overwritten merely has an unknown depth.
struct Entry {
  std::atomic<Cache> cache;
  std::atomic<std::int64_t> id;
  std::atomic<std::int32_t> depth;
  std::atomic<bool> was_sampled;
  std::atomic<abi::Id> context;

  bool is(Cache wanted, std::int64_t wanted_id) const { return cache == wanted && id == wanted_id; }
};

std::array<Entry, 4096> entries;

Entry& entry_for(Cache cache, std::int64_t id) {
  return entries[(mix(0, static_cast<std::uint64_t>(cache)) + static_cast<std::uint64_t>(id)) %
                 entries.size()];
}

}  // namespace

Sequence find_sequence(Cache cache, std::int64_t id) {
  const Entry& entry = entry_for(cache, id);
  return entry.is(cache, id) ? Sequence{entry.depth, entry.was_sampled, entry.context} : Sequence{};
}

void set_sequence(Cache cache, std::int64_t id, Sequence sequence) {
  Entry& entry = entry_for(cache, id);
  entry.cache = cache;
  entry.id = id;
  entry.depth = sequence.depth;
  entry.was_sampled = sequence.was_sampled;
  entry.context = sequence.context;
}

void forget_sequence(Cache cache, std::int64_t id) {
  if (Entry& entry = entry_for(cache, id); entry.is(cache, id)) entry.cache = 0;
}

void forget_sequences(Cache cache) {
  for (Entry& entry : entries) {
    if (entry.cache == cache) entry.cache = 0;
  }
}

}  // namespace lmprof::probe::tvm
