// The x86-64 and AArch64 machine code that stands in for each of IREE's kernels, and the executable
// mapping that holds it.
#include "probe/engines/iree/thunks.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <array>
#include <cstdint>
#include <new>

namespace lmprof::probe::iree {
namespace {

// Loads `kernel` as the fourth argument, and jumps to `target`.
struct Thunk {
#if defined(__x86_64__)
  std::array<std::uint8_t, 16> code = {0x48, 0x8b, 0x0d, 9, 0, 0, 0,  // mov 9(%rip), %rcx
                                       0xff, 0x25, 11,   0, 0, 0,     // jmp *11(%rip)
                                       0xcc, 0xcc, 0xcc};
#else
  std::array<std::uint32_t, 4> code = {0x58000083,   // ldr x3, .+16
                                       0x580000b0,   // ldr x16, .+20
                                       0xd61f0200,   // br x16
                                       0xd503201f};  // nop
#endif
  Kernel* kernel;
  decltype(&run_workgroup) target = run_workgroup;
};

}  // namespace

Thunks* Thunks::create(std::size_t count) {
  const std::size_t page = getauxval(AT_PAGESZ);
  const std::size_t code_bytes = (count * sizeof(Thunk) + page - 1) / page * page;
  const std::size_t bytes = code_bytes + sizeof(Thunks) + count * sizeof(Kernel);
  void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  auto* code = static_cast<std::byte*>(mapping);
  auto* thunks = new (code + code_bytes) Thunks(code, bytes);
  for (std::size_t place = 0; place < count; ++place)
    new (code + place * sizeof(Thunk)) Thunk{.kernel = new (&thunks->kernel(place)) Kernel{}};
  __builtin___clear_cache(static_cast<char*>(mapping), static_cast<char*>(mapping) + code_bytes);
  if (mprotect(code, code_bytes, PROT_READ | PROT_EXEC) == 0) return thunks;
  thunks->destroy();
  return nullptr;
}

void Thunks::destroy() { munmap(code_, bytes_); }

Kernel& Thunks::kernel(std::size_t place) { return reinterpret_cast<Kernel*>(this + 1)[place]; }

WorkgroupFunction Thunks::function(std::size_t place) const {
  return reinterpret_cast<WorkgroupFunction>(code_ + place * sizeof(Thunk));
}

}  // namespace lmprof::probe::iree
