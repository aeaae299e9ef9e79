// A file that the user named as a trace.
#pragma once

#include <filesystem>

namespace lmprof::cli {

class OpenedTrace {
 public:
  explicit OpenedTrace(std::filesystem::path path) : path_(std::move(path)) {}

  // Of an .lmtrace file, for as long as this lives.
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace lmprof::cli
