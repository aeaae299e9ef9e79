// Makes the session: the shared memory that the probes write to. It has no name in any file system,
// so only this user and the command's processes can reach it, and it is freed when the last of them
// ends.
#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "posix/descriptor.h"
#include "posix/scratch_folder.h"
#include "record/session/pid_namespaces.h"
#include "record/session/session_memory.h"
#include "record/session/session_sockets.h"

namespace lmprof::record {

class SharedSession : public SessionMemory {
 public:
  // Throws Failure. `folder` is given for an Android app, which may not open another process's
  // descriptors. The memory is then a file in that folder. `earlier` is the file of a session to
  // take over, whose lock this process holds.
  SharedSession(abi::Level level, const ProbeClock& clock, const std::filesystem::path& folder = {},
                posix::Descriptor earlier = {});
  ~SharedSession() override;

  // The value for abi::kSessionVariable.
  const std::string& locator() const { return locator_; }
  // -1 for System V memory.
  int descriptor() const { return file_.get(); }
  const abi::SessionKey& key() const { return key_; }
  // Empty if the session has no sockets, as an app's or one in System V memory. Reset it to close
  // them.
  std::optional<SessionSockets>& sockets() { return sockets_; }

  std::span<abi::Word> ring_words(std::size_t index) const override;
  ThreadIds ids_of(std::size_t ring, ThreadIds own) const override;
  bool has_ended(int pid) const override;

 private:
  bool create_memory_file();
  bool share_by_descriptor(posix::Descriptor file);
  bool create_disk_file(const std::string& path);
  bool map_file(posix::Descriptor file, const std::string& path);
  bool create_sysv_segment();
  void name_scratch_folder(const std::filesystem::path& parent);

  posix::Descriptor file_;
  abi::SessionKey key_{};
  std::span<char> memory_;  // all of a System V segment; of a file, only the header and the names
  std::uint32_t ring_halvings_ = 0;
  mutable std::array<std::span<abi::Word>, abi::kRingCount> mapped_rings_;
  std::string locator_;
  std::optional<SessionSockets> sockets_;
  std::optional<posix::ScratchFolder> scratch_;  // for the probe's temporary files
  mutable PidNamespaces namespaces_;
};

// A path by which other processes of this user can open one of the recorder's descriptors.
std::string path_of_descriptor(int descriptor);

}  // namespace lmprof::record
