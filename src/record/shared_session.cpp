#include "record/shared_session.h"

#include <fcntl.h>
#include <linux/memfd.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstring>

#include "record/failure.h"

namespace lmprof::record {

std::string path_of_descriptor(int descriptor) {
  return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(descriptor);
}

SharedSession::SharedSession(abi::Level level, const ProbeClock& clock,
                             const std::filesystem::path& folder) {
  const std::string path = folder / "memory";
  const bool is_created =
      folder.empty()
          ? create_memory_file() || create_sysv_segment()
          : map_file(
                FileDescriptor(open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)),
                path);
  if (!is_created) {
    throw Failure(std::string("can't set up shared memory: ") + std::strerror(errno) +
                  ". The recorder reserves 8 GiB of address space, so check `ulimit -v`.");
  }
  madvise(memory_, abi::kSessionBytes, MADV_DONTDUMP);
  set_up(memory_, level, clock);
}

SharedSession::~SharedSession() {
  // Processes that outlive the recording stop writing.
  header().level = abi::Level::kOff;
  munmap(memory_, abi::kSessionBytes);
}

// Unlike a file in /dev/shm, this has no size limit to run into, which would crash the engine.
bool SharedSession::create_memory_file() {
  FileDescriptor file(static_cast<int>(syscall(SYS_memfd_create, "lmprof", MFD_CLOEXEC)));
  const std::string path = path_of_descriptor(file.get());
  return map_file(std::move(file), path);
}

bool SharedSession::map_file(FileDescriptor file, const std::string& path) {
  struct stat status {};
  if (!file.is_open() || fchmod(file.get(), S_IRUSR | S_IWUSR) != 0 ||
      ftruncate(file.get(), abi::kSessionBytes) != 0 || stat(path.c_str(), &status) != 0) {
    return false;
  }
  void* memory =
      mmap(nullptr, abi::kSessionBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) return false;
  memory_ = static_cast<char*>(memory);
  locator_ = "file:" + std::to_string(status.st_ino) + ":" + path;
  file_ = std::move(file);
  return true;
}

// For where /proc isn't mounted, or `ulimit -f` forbids so large a file.
bool SharedSession::create_sysv_segment() {
  const int id = shmget(IPC_PRIVATE, abi::kSessionBytes, SHM_NORESERVE | S_IRUSR | S_IWUSR);
  if (id < 0) return false;
  void* memory = shmat(id, nullptr, 0);
  // Linux lets others attach to a removed segment for as long as anyone is attached.
  shmctl(id, IPC_RMID, nullptr);
  if (memory == MAP_FAILED) return false;
  memory_ = static_cast<char*>(memory);
  locator_ = "sysv:" + std::to_string(id);
  return true;
}

std::span<abi::Word> SharedSession::ring_words(std::size_t index) const {
  return {reinterpret_cast<abi::Word*>(memory_ + abi::ring_offset(index)),
          abi::kRingBytes / sizeof(abi::Word)};
}

}  // namespace lmprof::record
