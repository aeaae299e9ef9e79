// Where lmprof and its recorder keep temporary and cached files.
#pragma once

#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <utility>
#include <vector>

namespace lmprof::posix {

// The folders that may hold temporary files, best first: TMPDIR if it is set, then the usual ones
// of Linux and Android. Some of them may not exist.
inline std::vector<std::filesystem::path> temporary_folders() {
  std::vector<std::filesystem::path> folders = {"/tmp", "/var/tmp", "/data/local/tmp", "/dev/shm"};
  const char* chosen = std::getenv("TMPDIR");
  if (chosen != nullptr && *chosen != '\0') folders.insert(folders.begin(), chosen);
  return folders;
}

// lmprof's folder in the user's cache. If it is missing, it is made, and closed to other users.
// Empty if it can't be made.
inline std::filesystem::path cache_folder() {
  for (const auto& [variable, rest] :
       {std::pair{"XDG_CACHE_HOME", "lmprof"}, {"HOME", ".cache/lmprof"}}) {
    const char* value = std::getenv(variable);
    if (value == nullptr || *value == '\0') continue;
    std::filesystem::path folder = std::filesystem::path(value) / rest;
    std::error_code error;
    const mode_t users_mask = umask(S_IRWXG | S_IRWXO);
    std::filesystem::create_directories(folder, error);
    umask(users_mask);
    if (!error) return folder;
  }
  return {};
}

}  // namespace lmprof::posix
