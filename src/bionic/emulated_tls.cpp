// Thread-local variables for Android before API 29, whose loader has no ELF TLS. The compiler calls
// __emutls_get_address for each access.
//
// The compiler's own version of that calls malloc for each variable, which a hook in a signal
// handler or inside an allocator must not do. Here a thread gets one mapping for all of them.
#include <pthread.h>
#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace {

// The compiler makes one of these for each variable.
struct Variable {
  std::size_t bytes;
  std::size_t alignment;
  std::atomic<std::size_t> offset;  // in a thread's block; 0 until any thread uses the variable
  const void* initial_value;        // null for zeros
};

// Only the pages that are used cost memory.
constexpr std::size_t kBlockBytes = 64 << 10;

// A block starts with this. The byte before each variable says whether it has its initial value.
struct BlockHeader {
  int exit_rounds;
};

constinit std::atomic<std::size_t> used_bytes = sizeof(BlockHeader);
constinit pthread_once_t has_key = PTHREAD_ONCE_INIT;
constinit pthread_key_t key = 0;

// Other keys' destructors use thread-local variables, so the block stays until the last of the four
// rounds in which Bionic calls them.
void on_thread_exit(void* block) {
  constexpr int kRounds = 4;
  if (++static_cast<BlockHeader*>(block)->exit_rounds < kRounds) {
    pthread_setspecific(key, block);
  } else {
    munmap(block, kBlockBytes);
  }
}

std::size_t place_variable(Variable& variable) {
  pthread_once(&has_key, [] {
    if (pthread_key_create(&key, on_thread_exit) != 0) std::abort();
  });
  const std::size_t start = used_bytes.fetch_add(variable.bytes + variable.alignment);
  std::size_t offset = (start + variable.alignment) & ~(variable.alignment - 1);
  if (offset + variable.bytes > kBlockBytes) std::abort();
  std::size_t earlier = 0;
  return variable.offset.compare_exchange_strong(earlier, offset) ? offset : earlier;
}

[[gnu::noinline]] void* set_up(Variable& variable) {
  const int errno_before = errno;
  std::size_t offset = variable.offset.load();
  if (offset == 0) offset = place_variable(variable);
  auto* block = static_cast<char*>(pthread_getspecific(key));
  if (block == nullptr) {
    void* memory =
        mmap(nullptr, kBlockBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    // As in Bionic's own TLS, there is no way to go on without the memory.
    if (memory == MAP_FAILED) std::abort();
    block = static_cast<char*>(memory);
    pthread_setspecific(key, block);
  }
  if (block[offset - 1] == 0 && variable.initial_value != nullptr)
    std::memcpy(block + offset, variable.initial_value, variable.bytes);
  block[offset - 1] = 1;
  errno = errno_before;
  return block + offset;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming,bugprone-reserved-identifier): the compiler's name
extern "C" void* __emutls_get_address(void* control) {
  Variable& variable = *static_cast<Variable*>(control);
  const std::size_t offset = variable.offset.load(std::memory_order_acquire);
  char* block = offset != 0 ? static_cast<char*>(pthread_getspecific(key)) : nullptr;
  return block != nullptr && block[offset - 1] != 0 ? block + offset : set_up(variable);
}
