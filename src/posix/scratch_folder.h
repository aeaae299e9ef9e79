// A temporary folder that is removed, with all in it, when its owner is destroyed.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <utility>

#include "posix/folders.h"

namespace lmprof::posix {

// Makes a new folder that only this user can enter. Empty if that fails, and errno then says why.
inline std::filesystem::path make_private_folder(const std::filesystem::path& parent,
                                                 const std::string& prefix = "lmprof-") {
  std::string name = parent / (prefix + "XXXXXX");
  return mkdtemp(name.data()) != nullptr ? std::filesystem::absolute(name) : "";
}

class ScratchFolder {
 public:
  // Makes a private folder in TMPDIR, or else in /tmp. Throws std::runtime_error.
  ScratchFolder() {
    const std::string parent = temporary_folders().front();
    path_ = make_private_folder(parent);
    if (path_.empty()) {
      throw std::runtime_error("can't make a folder in " + parent + ": " + std::strerror(errno) +
                               ". Set TMPDIR to one that you may write to.");
    }
  }
  // Takes over the folder at `path`, which need not exist yet. An empty path stands for no folder.
  explicit ScratchFolder(std::filesystem::path path) : path_(std::move(path)) {}
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    if (!path_.empty() && !is_kept_) std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }
  // Leaves the folder in place at the end.
  void keep() { is_kept_ = true; }

 private:
  std::filesystem::path path_;
  bool is_kept_ = false;
};

}  // namespace lmprof::posix
