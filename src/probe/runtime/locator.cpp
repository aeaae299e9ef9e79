// Maps the recorder's shared memory: by a path in /proc, by a descriptor that the recorder sends
// over a socket, or as a System V segment.
#include "probe/runtime/locator.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <string_view>

#include "abi/locator.h"
#include "probe/runtime/late_start.h"
#include "probe/runtime/numbers.h"
#include "probe/runtime/own_memory.h"
#include "probe/runtime/session.h"

namespace lmprof::probe {
namespace {

// A copy, since the program may clear its environment.
std::array<char, 512> kept_locator;

struct MemoryFile {
  std::uint64_t inode;
  abi::SessionKey key;
  const char* path;  // null for System V memory, and empty where SELinux forbids opening it
};
MemoryFile memory_file;
int kept_file = -1;

bool is_session(const struct stat& status) {
  return status.st_ino == memory_file.inode &&
         status.st_size >= static_cast<off_t>(abi::kFirstRingOffset);
}

// Maps a part of the session's file, and closes the descriptor.
void* map_file(int file, std::size_t offset, std::size_t bytes) {
  if (file < 0) return nullptr;
  // Only an app's session has no socket. It is a file on a disk, and a write to it would crash the
  // app if the disk were full. So its space is taken first.
  const bool has_space =
      memory_file.key.socket != 0 ||
      fallocate(file, 0, static_cast<off_t>(offset), static_cast<off_t>(bytes)) == 0 ||
      errno == EOPNOTSUPP;
  void* memory = has_space ? map_own_memory(bytes, file, offset) : nullptr;
  // Another thread may have closed every descriptor, and given this number to a file of its own.
  if (struct stat status{}; fstat(file, &status) != 0 || !is_session(status)) {
    if (memory != nullptr) unmap_own_memory(memory, bytes);
    return nullptr;
  }
  close(file);
  return memory;
}

int copy_of(int file) { return fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1); }

// The path names a descriptor of the recorder in /proc. The recorder's process id may have been
// reused since, so the inode is checked first.
int open_by_path() {
  struct stat status {};
  return memory_file.path != nullptr && stat(memory_file.path, &status) == 0 && is_session(status)
             ? open(memory_file.path, O_RDWR | O_CLOEXEC)
             : -1;
}

int ask_recorder(abi::SocketKind kind) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return -1;
  const int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  // A recorder that is suspended must not hold the program up for long.
  const timeval patience{.tv_sec = 5};
  setsockopt(sender, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
  setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
  sockaddr_un address = abi::socket_address(memory_file.key, kind);
  const bool has_asked =
      abi::DescriptorMessage(memory_file.key.password).send(sender, ends[1], &address);
  close(sender);
  close(ends[1]);
  const int file = has_asked ? abi::DescriptorMessage().receive(ends[0]) : -1;
  close(ends[0]);
  return file;
}

int ask_at_either_socket() {
  int file = -1;
  for (const abi::SocketKind kind : abi::kSocketKinds) {
    if (file < 0 && memory_file.key.socket != 0) file = ask_recorder(kind);
  }
  return file;
}

void* map_header_of_file(const char* fields) {
  abi::SessionKey& key = memory_file.key;
  for (std::uint64_t* number : {&memory_file.inode, &key.socket, &key.password, &key.proof}) {
    *number = read_number<std::uint64_t>(fields, &fields);
    if (*fields++ != ':') return nullptr;
  }
  memory_file.path = fields;
  int file = open_by_path();
  if (file < 0) file = ask_at_either_socket();
  if (starts_late && file >= 0) kept_file = copy_of(file);
  return map_file(file, 0, abi::kFirstRingOffset);
}

#if defined(__BIONIC__)
// Android forbids System V memory.
void* map_header_of_segment(int) { return nullptr; }
#else
void* map_header_of_segment(int id) {
  shmid_ds status{};
  if (shmctl(id, IPC_STAT, &status) != 0 || status.shm_segsz <= abi::kFirstRingOffset)
    return nullptr;
  void* whole = shmat(id, nullptr, 0);
  if (whole == MAP_FAILED) return nullptr;
  munmap(static_cast<std::byte*>(whole) + abi::kFirstRingOffset,
         status.shm_segsz - abi::kFirstRingOffset);
  adopt_own_memory(whole, abi::kFirstRingOffset);
  return whole;
}
#endif

// Maps a ring without a descriptor, for a process that has given up its privileges or its root
// folder. mremap duplicates the mapping of the header's last page. That window is then moved along
// the file, by growing its end and unmapping its start, until it lies on the ring.
void* map_from_header(std::size_t offset, std::size_t bytes) {
  const auto page = static_cast<std::size_t>(getpagesize());
  std::size_t place = abi::kFirstRingOffset - page;
  void* window = mremap(reinterpret_cast<std::byte*>(&session()) + place, 0, page, MREMAP_MAYMOVE);
  if (window == MAP_FAILED) return nullptr;
  while (place < offset) {
    const std::size_t step = std::min(bytes, offset - place);
    place += step;
    void* grown = mremap(window, page, step + (place < offset ? page : bytes), MREMAP_MAYMOVE);
    if (grown == MAP_FAILED) {
      munmap(window, page);
      return nullptr;
    }
    munmap(grown, step);
    window = static_cast<std::byte*>(grown) + step;
  }
  adopt_own_memory(window, bytes);
  return window;
}

void* map_ring(std::size_t index, std::size_t bytes) {
  const std::size_t offset = abi::ring_offset(index, session().ring_halvings);
  const int kept = kept_session_file();
  void* memory = map_file(kept >= 0 ? copy_of(kept) : open_by_path(), offset, bytes);
  const bool is_on_disk = memory_file.path != nullptr && memory_file.key.socket == 0;
  if (memory == nullptr && level() != Level::kOff && !is_on_disk) {
    memory = map_from_header(offset, bytes);
    // qemu and Valgrind can't copy a mapping.
    if (memory == nullptr) memory = map_file(ask_at_either_socket(), offset, bytes);
  }
  if (memory != nullptr) madvise(memory, bytes, MADV_DONTDUMP);
  return memory;
}

}  // namespace

const char* session_locator() { return kept_locator.data(); }

int kept_session_file() {
  struct stat status {};
  return kept_file >= 0 && fstat(kept_file, &status) == 0 && is_session(status) ? kept_file : -1;
}

bool attach_session(const char* locator) {
  if (locator == nullptr) return false;
  std::snprintf(kept_locator.data(), kept_locator.size(), "%s", locator);
  const std::string_view text = kept_locator.data();
  void* memory = nullptr;
  if (text.starts_with("file:")) memory = map_header_of_file(&text[5]);
  if (text.starts_with("sysv:")) memory = map_header_of_segment(read_number<int>(&text[5]));
  if (memory == nullptr) return false;
  madvise(memory, abi::kFirstRingOffset, MADV_DONTDUMP);
  auto* header = static_cast<abi::SessionHeader*>(memory);
  if (header->magic != abi::kSessionMagic || header->version != abi::kSessionVersion ||
      header->proof != memory_file.key.proof || !adopt_session(*header, map_ring)) {
    unmap_own_memory(header, abi::kFirstRingOffset);
    return false;
  }
  if (const auto* program = reinterpret_cast<const char*>(getauxval(AT_EXECFN)))
    header->missed_programs.remove(abi::file_name_of(program));
  return true;
}

}  // namespace lmprof::probe
