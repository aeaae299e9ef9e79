// Creates the session's folder for temporary files, and names and finds files in it by owner id.
#include "probe/runtime/scratch_files.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <string_view>

namespace lmprof::probe {
namespace {

const char* folder() { return session().scratch_folder.data(); }

bool make_folder() {
  static constinit std::atomic<bool> is_made = false;
  if (is_made) return true;
  mkdir(folder(), S_IRWXU);
  struct stat status {};
  is_made = lstat(folder(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
  return is_made;
}

}  // namespace

bool scratch_prefix(Id owner, Path& prefix) {
  std::snprintf(prefix.data(), prefix.size(), "%.512s/%u-", folder(), owner);
  return make_folder();
}

bool find_scratch_file(Id owner, Path& path) {
  std::array<char, 16> start{};
  std::snprintf(start.data(), start.size(), "%u-", owner);
  DIR* listing = opendir(folder());
  if (listing == nullptr) return false;
  const dirent* entry = readdir(listing);
  while (entry != nullptr && !std::string_view(entry->d_name).starts_with(start.data()))
    entry = readdir(listing);
  const bool is_found = entry != nullptr;
  if (is_found) std::snprintf(path.data(), path.size(), "%.512s/%s", folder(), entry->d_name);
  closedir(listing);
  return is_found;
}

}  // namespace lmprof::probe
