// A file that the user named as a trace. Another tool's is converted into a temporary one of ours.
#pragma once

#include <filesystem>
#include <optional>

#include "import/foreign_trace.h"
#include "targets/scratch_folder.h"

namespace lmprof::cli {

class OpenedTrace {
 public:
  explicit OpenedTrace(std::filesystem::path path) : named_(std::move(path)), path_(named_) {
    if (!import::needs_converting(named_)) return;
    path_ = scratch_.emplace().path() / "converted.lmtrace";
    import::convert_foreign_trace(named_, path_);
  }

  // Of an .lmtrace file, for as long as this lives.
  const std::filesystem::path& path() const { return path_; }

  // write_output knows only lmprof's own traces by sight.
  void refuse_as_output(const std::filesystem::path& output) const {
    std::error_code error;
    if (!std::filesystem::equivalent(named_, output, error)) return;
    throw std::runtime_error("can't write " + output.string() +
                             ": it is a trace, which would be lost. Choose another path with -o.");
  }

 private:
  std::filesystem::path named_;
  std::filesystem::path path_;
  std::optional<targets::ScratchFolder> scratch_;
};

}  // namespace lmprof::cli
