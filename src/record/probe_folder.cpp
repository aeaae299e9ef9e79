#include "record/probe_folder.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include <cstdlib>

#include "abi/protocol.h"
#include "record/shared_session.h"

namespace lmprof::record {
namespace {

namespace fs = std::filesystem;

// Lists of paths have no way to quote these.
bool fits_in_a_list(const fs::path& path) {
  return path.native().find_first_of(" :$") == std::string::npos;
}

bool may_change_user() { return geteuid() == 0; }

bool others_may(fs::perms what, const fs::path& path) {
  std::error_code error;
  return (fs::status(path, error).permissions() & what) == what;
}

bool is_within_reach(fs::path folder) {
  if (!folder.is_absolute() || !fits_in_a_list(folder)) return false;
  for (; may_change_user() && folder.has_relative_path(); folder = folder.parent_path()) {
    if (!others_may(fs::perms::others_exec, folder)) return false;
  }
  return true;
}

// Empty if there is nowhere to make one from which libraries can be loaded.
fs::path make_temporary_folder() {
  const char* const parents[] = {std::getenv("TMPDIR"), "/tmp", "/var/tmp", "/data/local/tmp",
                                 "/dev/shm"};
  for (const char* parent : parents) {
    struct statvfs system {};
    if (parent == nullptr || !is_within_reach(parent) || statvfs(parent, &system) != 0 ||
        (system.f_flag & ST_NOEXEC) != 0) {
      continue;
    }
    std::string folder = fs::path(parent) / "lmprof-probe-XXXXXX";
    if (mkdtemp(folder.data()) != nullptr) return folder;
  }
  return {};
}

void copy_libraries(const fs::path& from, const fs::path& to) {
  for (const fs::directory_entry& entry : fs::directory_iterator(from)) {
    const fs::path copy = to / entry.path().filename();
    if (entry.is_directory() && copy.filename() != "devices") {
      fs::create_directory(copy);
      copy_libraries(entry, copy);
    } else if (entry.is_regular_file() && copy.has_extension()) {  // programs have none
      fs::copy_file(entry, copy);
      fs::permissions(copy, fs::perms{0644});
      fs::last_write_time(copy, entry.last_write_time());  // or Python would compile them again
    }
  }
  // Last, so that nobody else gets in while the umask decides.
  fs::permissions(to, fs::perms{may_change_user() ? 0755U : 0700U});
}

}  // namespace

ProbeFolder::ProbeFolder(const fs::path& installed) : path_(installed) {
  if (is_within_reach(installed) &&
      (!may_change_user() || others_may(fs::perms::others_read, installed / abi::kProbeFile))) {
    return;
  }
  if (const fs::path copy = make_temporary_folder(); !copy.empty()) {
    try {
      copy_libraries(installed, copy);
      path_ = copy;
      is_copy_ = true;
      return;
    } catch (const fs::filesystem_error& /*such as a full disk*/) {
      std::error_code ignored;
      fs::remove_all(copy, ignored);
    }
  }
  // The probe keeps this path from programs that can't reach it, and the report names those.
  if (fits_in_a_list(installed)) return;
  opened_ = FileDescriptor(open(installed.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  path_ = path_of_descriptor(opened_.get());
}

ProbeFolder::~ProbeFolder() {
  std::error_code ignored;
  if (is_copy_) fs::remove_all(path_, ignored);
}

}  // namespace lmprof::record
