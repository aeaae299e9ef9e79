#include "probe/runtime/locator.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "probe/runtime/session.h"

namespace lmprof::probe {
namespace {

// A copy, since the program may clear its environment.
std::array<char, 512> kept_locator;

void* map_file(const char* inode_and_path, std::size_t offset, std::size_t bytes) {
  char* rest = nullptr;
  const auto inode = std::strtoull(inode_and_path, &rest, 10);
  if (*rest != ':') return nullptr;
  const char* path = rest + 1;
  // The path names a descriptor of the recorder, whose process id may since have been reused.
  struct stat status {};
  const auto is_session = [&] {
    return status.st_ino == inode && status.st_size == static_cast<off_t>(abi::kSessionBytes);
  };
  if (stat(path, &status) != 0 || !is_session()) return nullptr;
  const int file = open(path, O_RDWR | O_CLOEXEC);
  if (file < 0) return nullptr;
  void* memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, static_cast<off_t>(offset));
  // Another thread may have closed every descriptor, and given this number to a file of its own.
  if (fstat(file, &status) != 0 || !is_session()) {
    if (memory != MAP_FAILED) munmap(memory, bytes);
    return nullptr;
  }
  close(file);
  return memory == MAP_FAILED ? nullptr : memory;
}

void* map_sysv(const char* id_text, std::size_t offset, std::size_t bytes) {
  const int id = static_cast<int>(std::strtol(id_text, nullptr, 10));
  shmid_ds status{};
  if (shmctl(id, IPC_STAT, &status) != 0 || status.shm_segsz != abi::kSessionBytes) return nullptr;
  void* whole = shmat(id, nullptr, 0);
  if (whole == MAP_FAILED) return nullptr;
  auto* start = static_cast<std::byte*>(whole);
  const std::size_t end = offset + bytes;
  if (offset > 0) munmap(start, offset);
  if (end < abi::kSessionBytes) munmap(start + end, abi::kSessionBytes - end);
  return start + offset;
}

void* map_range(std::size_t offset, std::size_t bytes) {
  const std::string_view locator = kept_locator.data();
  void* memory = nullptr;
  if (locator.starts_with("file:")) memory = map_file(&locator[5], offset, bytes);
  if (locator.starts_with("sysv:")) memory = map_sysv(&locator[5], offset, bytes);
  if (memory != nullptr) madvise(memory, bytes, MADV_DONTDUMP);
  return memory;
}

}  // namespace

const char* session_locator() { return kept_locator.data(); }

bool attach_session(const char* locator) {
  if (locator == nullptr) return false;
  std::snprintf(kept_locator.data(), kept_locator.size(), "%s", locator);
  auto* header = static_cast<abi::SessionHeader*>(map_range(0, abi::ring_offset(0)));
  if (header == nullptr) return false;
  if (header->magic != abi::kSessionMagic || header->version != abi::kSessionVersion ||
      !adopt_session(*header, map_range)) {
    munmap(header, abi::ring_offset(0));
    return false;
  }
  return true;
}

}  // namespace lmprof::probe
