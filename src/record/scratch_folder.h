// Names the folder for the probe's temporary files, and removes it if one was made.
#pragma once

#include <filesystem>

#include "abi/session.h"

namespace lmprof::record {

class ScratchFolder {
 public:
  // Without a `parent`, it lies among the system's temporary files.
  ScratchFolder(abi::SessionHeader& session, const std::filesystem::path& parent);
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

 private:
  std::filesystem::path path_;
};

}  // namespace lmprof::record
