#include "record/scratch_folder.h"

#include <unistd.h>

#include <cstdlib>
#include <random>

namespace lmprof::record {
namespace {

std::filesystem::path temporary_files() {
  const char* const folders[] = {std::getenv("TMPDIR"), "/tmp", "/data/local/tmp", "/dev/shm"};
  for (const char* folder : folders) {
    if (folder != nullptr && *folder == '/' && access(folder, W_OK | X_OK) == 0) return folder;
  }
  return {};
}

}  // namespace

ScratchFolder::ScratchFolder(abi::SessionHeader& session, const std::filesystem::path& parent) {
  const std::filesystem::path base = parent.empty() ? temporary_files() : absolute(parent);
  const std::string path =
      base / ("lmprof-" + std::to_string(getpid()) + "-" + std::to_string(std::random_device()()));
  if (base.empty() || path.size() >= session.scratch_folder.size()) return;
  path.copy(session.scratch_folder.data(), path.size());
  path_ = path;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
}

}  // namespace lmprof::record
