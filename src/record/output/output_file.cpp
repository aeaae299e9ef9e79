// Checks the trace's path, creates the file under a temporary name, and later renames it.
#include "record/output/output_file.h"

#include <fcntl.h>

#include <cerrno>
#include <cstring>

#include "abi/clock.h"
#include "record/common/failure.h"
#include "trace/chunk.h"

namespace lmprof::record {

namespace fs = std::filesystem;

OutputFile::OutputFile(const fs::path& path, const std::string& advice)
    : path_(trace::resolve_symlinks(path)) {
  const auto refuse = [&](const std::string& cause) {
    throw Failure("can't write the trace to " + path.string() + ": " + cause + ". " + advice);
  };
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::exists(status)) {
    if (fs::is_directory(status)) refuse("it is a folder");
    if (!fs::is_regular_file(status)) refuse("it is not a regular file");
    if (fs::file_size(path, error) != 0 && !trace::looks_like_trace(path)) {
      refuse("it exists and is not a trace");
    }
    if (access(path.c_str(), W_OK) != 0) refuse(std::strerror(errno));
  } else if (status.type() != fs::file_type::not_found) {
    refuse(error.message());
  }
  if (!path_.has_filename()) refuse("it names no file");

  temporary_ = path_.parent_path() / (".lmprof-" + std::to_string(getpid()) + "-" +
                                      std::to_string(abi::monotonic_ns()) + ".part");
  file_ =
      posix::Descriptor(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file_.is_open()) {
    refuse(errno == ENOENT ? "its folder does not exist" : std::strerror(errno));
  }
}

OutputFile::~OutputFile() {
  if (!keep_) unlink(temporary_.c_str());
}

std::error_code OutputFile::publish() {
  keep_ = true;
  std::error_code error;
  fs::rename(temporary_, path_, error);
  return error;
}

}  // namespace lmprof::record
