// Creates the session's shared memory (a memfd, a System V segment, or a file for an Android app),
// and maps each ring when it is first used.
#include "record/session/shared_session.h"

#include <fcntl.h>
#include <linux/memfd.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstring>
#include <random>

#include "posix/folders.h"
#include "record/common/failure.h"
#include "record/common/platform.h"

namespace lmprof::record {
namespace {

std::uint64_t random_number() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>(1)(source);
}

// The first temporary folder that this user may write to. Empty if there is none.
std::filesystem::path writable_temporary_folder() {
  for (const std::filesystem::path& folder : posix::temporary_folders()) {
    if (folder.is_absolute() && access(folder.c_str(), W_OK | X_OK) == 0) return folder;
  }
  return {};
}

std::span<char> map_part(int file, std::size_t offset, std::size_t bytes) {
  void* memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, static_cast<off_t>(offset));
  if (memory == MAP_FAILED) return {};
  madvise(memory, bytes, MADV_DONTDUMP);
  return {static_cast<char*>(memory), bytes};
}

}  // namespace

std::string path_of_descriptor(int descriptor) {
  return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(descriptor);
}

SharedSession::SharedSession(abi::Level level, const ProbeClock& clock,
                             const std::filesystem::path& folder, posix::Descriptor earlier) {
  if (earlier.is_open() && !share_by_descriptor(std::move(earlier)))
    throw Failure(std::string("can't map the process's session: ") + std::strerror(errno) + ".");
  if (memory_.empty() && !folder.empty() && !create_disk_file(folder / "memory")) {
    throw Failure("can't make a file in " + folder.string() + ": " + std::strerror(errno) +
                  ". Free some space on the device.");
  }
  if (memory_.empty() && !create_memory_file() && !create_sysv_segment()) {
    throw Failure(std::string("can't set up shared memory: ") + std::strerror(errno) +
                  ". Raise `ulimit -f` or `ulimit -v`.");
  }
  set_up(memory_.data(), level, clock);
  header().proof = key_.proof;
  header().ring_halvings = ring_halvings_;
  // An app's probe is in the recorder's namespace, and may not be allowed to check that.
  if (folder.empty()) header().pid_namespace = abi::own_pid_namespace();
  if (key_.socket != 0) sockets_.emplace(key_, file_.get());
  name_scratch_folder(folder.empty() ? writable_temporary_folder() : absolute(folder));
}

// The probe makes the folder if it needs one, since the command may run as another user.
void SharedSession::name_scratch_folder(const std::filesystem::path& parent) {
  const std::string path =
      parent / ("lmprof-" + std::to_string(getpid()) + "-" + std::to_string(random_number()));
  if (parent.empty() || path.size() >= header().scratch_folder.size()) return;
  path.copy(header().scratch_folder.data(), path.size());
  scratch_.emplace(path);
}

SharedSession::~SharedSession() {
  // Processes that outlive the recording stop writing.
  header().level = abi::Level::kOff;
  munmap(memory_.data(), memory_.size());
  for (const std::span<abi::Word> ring : mapped_rings_) {
    if (!ring.empty()) munmap(ring.data(), ring.size_bytes());
  }
}

// Unlike a file in /dev/shm, a memfd has no size limit to run into, which would crash the engine.
bool SharedSession::create_memory_file() {
  posix::Descriptor file(
      static_cast<int>(syscall(SYS_memfd_create, "lmprof", MFD_CLOEXEC | MFD_ALLOW_SEALING)));
  if (!kIsOnAndroid) fchmod(file.get(), S_IRUSR | S_IWUSR);
  if (!share_by_descriptor(std::move(file))) return false;
  // Without the seal, a process that has given up its privileges could crash the others by
  // truncating the file.
  fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL);
  return true;
}

// Android's SELinux policy allows neither opening a memfd by its path nor changing its mode, so
// there the probes ask for it at the socket.
bool SharedSession::share_by_descriptor(posix::Descriptor file) {
  const std::string path = kIsOnAndroid ? "" : path_of_descriptor(file.get());
  key_ = {random_number(), random_number(), random_number()};
  return map_file(std::move(file), path);
}

// A write to a mapping of a file on a full disk is a crash, so the space is taken first. The probe
// does the same for each ring.
bool SharedSession::create_disk_file(const std::string& path) {
  posix::Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  return file.is_open() &&
         (fallocate(file.get(), 0, 0, abi::kFirstRingOffset) == 0 || errno == EOPNOTSUPP) &&
         map_file(std::move(file), path);
}

bool SharedSession::map_file(posix::Descriptor file, const std::string& path) {
  struct stat status {};
  if (!file.is_open() || ftruncate(file.get(), abi::ring_offset(abi::kRingCount, 0)) != 0 ||
      fstat(file.get(), &status) != 0) {
    return false;
  }
  memory_ = map_part(file.get(), 0, abi::kFirstRingOffset);
  if (memory_.empty()) return false;
  locator_ = "file:";
  for (const std::uint64_t number :
       {std::uint64_t{status.st_ino}, key_.socket, key_.password, key_.proof}) {
    locator_ += std::to_string(number) + ":";
  }
  locator_ += path;
  file_ = std::move(file);
  return true;
}

// The fallback where `ulimit -f` forbids so large a file. A System V segment can only be attached
// as a whole, so the rings may have to be smaller.
bool SharedSession::create_sysv_segment() {
  // On Android, these calls raise SIGSYS.
  if (kIsOnAndroid) return false;
#if !defined(__BIONIC__)
  key_ = {};
  ring_halvings_ = abi::halvings_to_fit(2 * abi::kRingCount);
  const std::size_t bytes = abi::ring_offset(abi::kRingCount, ring_halvings_);
  const int id = shmget(IPC_PRIVATE, bytes, SHM_NORESERVE | S_IRUSR | S_IWUSR);
  if (id < 0) return false;
  void* memory = shmat(id, nullptr, 0);
  // Linux lets others attach to a removed segment for as long as anyone is attached.
  shmctl(id, IPC_RMID, nullptr);
  if (memory == MAP_FAILED) return false;
  madvise(memory, bytes, MADV_DONTDUMP);
  memory_ = {static_cast<char*>(memory), bytes};
  locator_ = "sysv:" + std::to_string(id);
#endif
  return true;
}

// A ring is mapped when it is first used, since all of them together take 8 GiB of address space.
std::span<abi::Word> SharedSession::ring_words(std::size_t index) const {
  const std::size_t offset = abi::ring_offset(index, ring_halvings_);
  const std::size_t bytes =
      abi::ring_bytes(std::max<std::uint32_t>(ring_halvings_, header().rings[index].halvings));
  const auto as_words = [](std::span<char> part) {
    return std::span(reinterpret_cast<abi::Word*>(part.data()), part.size() / sizeof(abi::Word));
  };
  if (!file_.is_open()) return as_words(memory_.subspan(offset, bytes));
  std::span<abi::Word>& ring = mapped_rings_[index];
  if (ring.size_bytes() < bytes) {
    if (!ring.empty()) munmap(ring.data(), ring.size_bytes());
    ring = as_words(map_part(file_.get(), offset, bytes));
  }
  return ring.first(std::min(ring.size(), bytes / sizeof(abi::Word)));
}

ThreadIds SharedSession::ids_of(std::size_t ring, ThreadIds own) const {
  const abi::RingControl& control = header().rings[ring];
  if (control.may_be_in_container == 0) return own;
  struct stat status {};
  const bool is_file = fstat(file_.get(), &status) == 0;
  // /proc gives a segment's id as its inode.
  const std::uint64_t inode = is_file ? status.st_ino : std::stoull(locator_.substr(5));
  return namespaces_.translate(control.owner, own, {inode, abi::ring_offset(ring, ring_halvings_)});
}

bool SharedSession::has_ended(int pid) const {
  return namespaces_.can_tell_end_of(pid) && SessionMemory::has_ended(pid);
}

}  // namespace lmprof::record
