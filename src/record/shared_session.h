// Makes the shared memory that probes attach to. It has no name in any file system, so only this
// user and the command's processes can reach it, and it goes with the last of them.
#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "record/file_descriptor.h"
#include "record/pid_namespaces.h"
#include "record/session_memory.h"
#include "record/session_sockets.h"

namespace lmprof::record {

class SharedSession : public SessionMemory {
 public:
  // Throws Failure. An Android app may not reach into another process, so for one, the memory is a
  // file in its `folder`.
  SharedSession(abi::Level level, const ProbeClock& clock,
                const std::filesystem::path& folder = {});
  ~SharedSession() override;

  // The value for abi::kSessionVariable.
  const std::string& locator() const { return locator_; }
  // Empty where there are none, and once the recording is over.
  std::optional<SessionSockets>& sockets() { return sockets_; }

  std::span<abi::Word> ring_words(std::size_t index) const override;
  ThreadIds ids_of(std::size_t ring, ThreadIds own) const override;
  bool has_ended(int pid) const override;

 private:
  bool create_memory_file();
  bool map_file(FileDescriptor file, const std::string& path);
  bool create_sysv_segment();

  FileDescriptor file_;
  abi::SessionKey key_{};
  std::span<char> memory_;  // all of a System V segment; of a file, what comes before the rings
  std::uint32_t ring_halvings_ = 0;
  mutable std::array<std::span<abi::Word>, abi::kRingCount> mapped_rings_;
  std::string locator_;
  std::optional<SessionSockets> sockets_;
  mutable PidNamespaces namespaces_;
};

// A path by which other processes of this user can open one of the recorder's descriptors.
std::string path_of_descriptor(int descriptor);

}  // namespace lmprof::record
