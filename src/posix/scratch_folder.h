// A folder that only this user can read, and that is removed with all in it.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <stdexcept>
#include <string>

namespace lmprof::posix {

class ScratchFolder {
 public:
  ScratchFolder() {
    const char* temporary = std::getenv("TMPDIR");
    const std::string parent = temporary != nullptr && *temporary != '\0' ? temporary : "/tmp";
    std::string name = parent + "/lmprof-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      throw std::runtime_error("can't make a folder in " + parent + ": " + std::strerror(errno) +
                               ". Set TMPDIR to one that you may write to.");
    }
    path_ = std::filesystem::absolute(name);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace lmprof::posix
