// Checks the trace's path, creates the file under a temporary name, and later renames it.
#include "record/output/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "abi/clock.h"
#include "abi/protocol.h"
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
  file_ = posix::Descriptor(open(temporary_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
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
  has_its_name_ = !error;
  return error;
}

fs::path OutputFile::replacement_path() const {
  return path_.parent_path() / abi::replacement_name(getpid()).data();
}

void OutputFile::remove_replacement() const { unlink(replacement_path().c_str()); }

posix::Descriptor OutputFile::create_replacement(std::uint64_t bytes) const {
  remove_replacement();
  // A copy that filled the disk would cost the newest events, and harm the recorded program.
  constexpr std::uint64_t kSpareBytes = 8 << 20;
  if (std::error_code unknown;
      fs::space(path_.parent_path() / ".", unknown).available < bytes + kSpareBytes)
    throw std::system_error(ENOSPC, std::generic_category());
  posix::Descriptor replacement(
      open(replacement_path().c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
      "can't create a file");
  // The user may have made the trace private, or readable to others.
  if (struct stat own{}; fstat(file_.get(), &own) == 0) fchmod(replacement.get(), own.st_mode);
  return replacement;
}

posix::Descriptor OutputFile::replace_with(posix::Descriptor replacement) {
  struct stat own {};
  struct stat named {};
  if (has_its_name_ && fstat(file_.get(), &own) == 0 && stat(path_.c_str(), &named) == 0 &&
      (own.st_dev != named.st_dev || own.st_ino != named.st_ino)) {
    has_its_name_ = false;
    std::fprintf(stderr, "lmprof: %s is now another file. The trace goes to %s.\n", path_.c_str(),
                 temporary_.c_str());
  }
  fs::rename(replacement_path(), has_its_name_ ? path_ : temporary_);
  return std::exchange(file_, std::move(replacement));
}

}  // namespace lmprof::record
