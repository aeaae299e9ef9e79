// Gives out places in the threads' blocks, and maps and frees the blocks.
#include "probe/runtime/per_thread.h"

#include <pthread.h>

#include <array>
#include <utility>

#include "probe/runtime/keep_errno.h"
#include "probe/runtime/own_memory.h"

namespace lmprof::probe {
namespace {

// Room for 128 of the largest structs. Only the pages that are used cost memory.
constexpr std::size_t kBlockBytes = 16 << 10;
constexpr std::uint32_t kAlignment = alignof(std::uint64_t);

constinit pthread_mutex_t places_mutex = PTHREAD_MUTEX_INITIALIZER;
constinit std::uint32_t next_place = kAlignment;  // 0 stands for none
constinit pthread_once_t has_block_key = PTHREAD_ONCE_INIT;
constinit pthread_key_t block_key{};
constinit bool can_free_blocks = false;
// For the threads that found no memory to map.
alignas(kAlignment) constinit std::array<std::byte, kBlockBytes> last_resort{};

void free_block(void* block) {
  per_thread_block = nullptr;
  unmap_own_memory(block, kBlockBytes);
}

}  // namespace

std::byte* map_per_thread_block() {
  const KeepErrno keep_errno;
  void* block = map_own_memory(kBlockBytes);
  if (block == nullptr) return per_thread_block = last_resort.data();
  pthread_once(&has_block_key,
               [] { can_free_blocks = pthread_key_create(&block_key, free_block) == 0; });
  if (can_free_blocks) pthread_setspecific(block_key, block);
  return per_thread_block = static_cast<std::byte*>(block);
}

std::uint32_t reserve_per_thread(std::atomic<std::uint32_t>& place, std::size_t bytes) {
  const auto rounded = static_cast<std::uint32_t>(bytes + kAlignment - 1) / kAlignment * kAlignment;
  pthread_mutex_lock(&places_mutex);
  if (place.load() == 0) place = std::exchange(next_place, next_place + rounded);
  pthread_mutex_unlock(&places_mutex);
  return place.load();
}

}  // namespace lmprof::probe
