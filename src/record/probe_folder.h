// The folder of the probe and the collectors, by a path that all the command's processes can use.
//
// LD_PRELOAD can't hold a path with a space, and a server that gives up root's privileges can't
// enter root's home. They then get a copy, among the temporary files.
#pragma once

#include <filesystem>

#include "record/file_descriptor.h"

namespace lmprof::record {

class ProbeFolder {
 public:
  explicit ProbeFolder(const std::filesystem::path& installed);
  ProbeFolder(const ProbeFolder&) = delete;
  ProbeFolder& operator=(const ProbeFolder&) = delete;
  ~ProbeFolder();

  const std::filesystem::path& path() const { return path_; }
  // For processes that outlive the recording, whose loaders would complain if the copy went.
  void keep() { is_copy_ = false; }

 private:
  std::filesystem::path path_;
  bool is_copy_ = false;
  FileDescriptor opened_;
};

}  // namespace lmprof::record
