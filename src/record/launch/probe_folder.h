// Gives the folder of the probe and the collectors a path that all the command's processes can use.
//
// That is usually where they are installed. But LD_PRELOAD can't hold a path with a space, and a
// server that gives up root's privileges can't enter root's home. In those cases the libraries are
// copied to a temporary folder.
#pragma once

#include <filesystem>
#include <optional>

#include "posix/descriptor.h"
#include "posix/scratch_folder.h"

namespace lmprof::record {

class ProbeFolder {
 public:
  explicit ProbeFolder(const std::filesystem::path& installed);

  const std::filesystem::path& path() const { return path_; }
  // Leaves the copy in place, for processes that outlive the recording. Their loaders would
  // complain if the probe were gone.
  void keep() {
    if (copy_) copy_->keep();
  }

 private:
  std::filesystem::path path_;
  std::optional<posix::ScratchFolder> copy_;
  posix::Descriptor opened_;
};

}  // namespace lmprof::record
