#include "fuzz/input.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace lmprof::fuzz {

void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

MemoryFile::MemoryFile(std::string_view bytes) : descriptor_(memfd_create("fuzz", MFD_CLOEXEC)) {
  require(descriptor_ >= 0 && (bytes.empty() ||
                               write(descriptor_, bytes.data(), bytes.size()) == std::ssize(bytes)),
          "the input fits in a memory file");
}

MemoryFile::~MemoryFile() { close(descriptor_); }

}  // namespace lmprof::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  lmprof::fuzz::try_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
