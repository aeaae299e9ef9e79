// The trace's file. It has a temporary name until the command has started, so that a command that
// can't start doesn't overwrite an earlier trace.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "posix/descriptor.h"

namespace lmprof::record {

class OutputFile {
 public:
  // Throws Failure if the path can't be written, or holds something that is not a trace. The
  // message ends with `advice`.
  OutputFile(const std::filesystem::path& path, const std::string& advice);
  ~OutputFile();

  int descriptor() const { return file_.get(); }
  // Gives the file its name. If that fails, it keeps the temporary one, and this says why.
  std::error_code publish();
  const std::filesystem::path& temporary_path() const { return temporary_; }

  // The next three replace the file in one step, so that a kill at any moment leaves a whole trace.
  // The first two throw std::system_error.
  posix::Descriptor create_replacement(std::uint64_t bytes) const;
  // Gives the descriptor of the file that it replaced.
  posix::Descriptor replace_with(posix::Descriptor replacement);
  void remove_replacement() const;

 private:
  std::filesystem::path replacement_path() const;

  std::filesystem::path path_;
  std::filesystem::path temporary_;
  posix::Descriptor file_;
  bool keep_ = false;
  bool has_its_name_ = false;
};

}  // namespace lmprof::record
