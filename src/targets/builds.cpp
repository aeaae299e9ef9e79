// Looks for a platform's build of the recorder, in lmprof's installation and the user's data
// folder.
#include "targets/builds.h"

#include <cstdlib>

#include "targets/request.h"

namespace lmprof::targets {
namespace {

namespace fs = std::filesystem;

fs::path users_devices_folder() {
  const char* data = std::getenv("XDG_DATA_HOME");
  const char* home = std::getenv("HOME");
  return (data != nullptr && *data != '\0'
              ? fs::path(data)
              : fs::path(home != nullptr ? home : "") / ".local/share") /
         "lmprof/devices";
}

}  // namespace

fs::path find_build(const std::string& platform, const std::string& argv0) {
  const fs::path own = own_libraries(argv0);
  // A package's own builds come first, since the user's may be from another release.
  for (const fs::path& folder : {platform == LMPROF_PLATFORM ? own : fs::path(),
                                 own / "devices" / platform, users_devices_folder() / platform}) {
    std::error_code error;
    if (!folder.empty() && fs::exists(folder / kRecorder, error)) return folder;
  }
  return {};
}

fs::path build_for_other_libc(const std::string& argv0) {
  const std::string own = LMPROF_PLATFORM;
  return find_build(own.substr(0, own.find('-')) + (own.ends_with("glibc") ? "-musl" : "-glibc"),
                    argv0);
}

}  // namespace lmprof::targets
