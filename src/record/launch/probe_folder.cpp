// Checks that the command can load libraries from the probe's folder, and copies it if not.
#include "record/launch/probe_folder.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include "abi/protocol.h"
#include "posix/folders.h"
#include "record/session/shared_session.h"

namespace lmprof::record {
namespace {

namespace fs = std::filesystem;

// LD_PRELOAD and similar lists have no way to quote these characters.
bool is_valid_in_preload(const fs::path& path) {
  return path.native().find_first_of(" :$") == std::string::npos;
}

bool may_change_user() { return geteuid() == 0; }

bool others_may(fs::perms what, const fs::path& path) {
  std::error_code error;
  return (fs::status(path, error).permissions() & what) == what;
}

bool is_within_reach(fs::path folder) {
  if (!folder.is_absolute() || !is_valid_in_preload(folder)) return false;
  for (; may_change_user() && folder.has_relative_path(); folder = folder.parent_path()) {
    if (!others_may(fs::perms::others_exec, folder)) return false;
  }
  return true;
}

// Makes a folder from which the command can load libraries. Empty if there is no place for one.
fs::path make_temporary_folder() {
  for (const fs::path& parent : posix::temporary_folders()) {
    struct statvfs system {};
    if (!is_within_reach(parent) || statvfs(parent.c_str(), &system) != 0 ||
        (system.f_flag & ST_NOEXEC) != 0) {
      continue;
    }
    fs::path folder = posix::make_private_folder(parent, "lmprof-probe-");
    if (!folder.empty()) return folder;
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
      fs::last_write_time(copy, entry.last_write_time());  // keeps Python's .pyc files valid
    }
  }
  // The folder is opened to others only now, when its files have their final permissions.
  fs::permissions(to, fs::perms{may_change_user() ? 0755U : 0700U});
}

}  // namespace

ProbeFolder::ProbeFolder(const fs::path& installed) : path_(installed) {
  if (is_within_reach(installed) &&
      (!may_change_user() || others_may(fs::perms::others_read, installed / abi::kProbeFile))) {
    return;
  }
  if (const fs::path copy = make_temporary_folder(); !copy.empty()) {
    copy_.emplace(copy);
    try {
      copy_libraries(installed, copy);
      path_ = copy;
      return;
    } catch (const fs::filesystem_error& /*such as a full disk*/) {
      copy_.reset();
    }
  }
  // No copy could be made. The installed path is used if LD_PRELOAD can hold it: programs that
  // can't reach it start without the probe, and the report names them. Otherwise the folder is
  // named by a descriptor.
  if (is_valid_in_preload(installed)) return;
  opened_ = posix::Descriptor(open(installed.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  path_ = path_of_descriptor(opened_.get());
}

}  // namespace lmprof::record
