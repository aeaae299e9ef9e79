// Makes the shared memory that probes attach to. It has no name in any file system, so only this
// user can reach it and nothing is left behind, however the recorder ends.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>

#include "record/file_descriptor.h"
#include "record/session_memory.h"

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

  std::span<abi::Word> ring_words(std::size_t index) const override;

 private:
  bool create_memory_file();
  bool map_file(FileDescriptor file, const std::string& path);
  bool create_sysv_segment();

  FileDescriptor file_;
  char* memory_ = nullptr;
  std::string locator_;
};

// A path by which other processes of this user can open one of the recorder's descriptors.
std::string path_of_descriptor(int descriptor);

}  // namespace lmprof::record
