// Reads files into the page cache with MAP_POPULATE, and evicts them with posix_fadvise.
#include "record/launch/page_cache.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "posix/descriptor.h"

namespace lmprof::record {
namespace {

namespace fs = std::filesystem;

std::set<fs::path> files_named(const std::vector<std::string>& command) {
  std::set<fs::path> files;
  std::error_code error;
  for (auto word = command.begin() + 1; word != command.end(); ++word) {
    for (const fs::path path : {*word, word->substr(word->find('=') + 1)}) {
      if (!fs::is_regular_file(path, error)) continue;
      files.insert(path);
      const std::string name = path.filename();
      const std::size_t first_part = name.find("-00001-of-");
      if (first_part == std::string::npos) continue;
      for (const auto& part : fs::directory_iterator(fs::absolute(path).parent_path(), error)) {
        if (part.path().filename().string().starts_with(name.substr(0, first_part) + "-0"))
          files.insert(part.path());
      }
    }
  }
  return files;
}

// Maps the file with `flags`, and gives the share of its pages that are then in memory.
double part_in_memory(const fs::path& path, int flags) {
  std::error_code error;
  const std::size_t size = fs::file_size(path, error);
  const posix::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  void* mapped = mmap(nullptr, size, PROT_READ, MAP_SHARED | flags, file.get(), 0);
  if (mapped == MAP_FAILED) return 0;
  std::vector<unsigned char> pages((size - 1) / sysconf(_SC_PAGESIZE) + 1);
  mincore(mapped, size, pages.data());
  munmap(mapped, size);
  const auto present =
      std::count_if(pages.begin(), pages.end(), [](unsigned char page) { return (page & 1) != 0; });
  return static_cast<double>(present) / static_cast<double>(pages.size());
}

}  // namespace

void read_into_memory(const std::vector<std::string>& command) {
  for (const fs::path& path : files_named(command)) part_in_memory(path, MAP_POPULATE);
}

std::vector<std::string> evict_from_memory(const std::vector<std::string>& command) {
  std::vector<std::string> stayed;
  for (const fs::path& path : files_named(command)) {
    const posix::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    fdatasync(file.get());  // pages that are not yet written would stay
    posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
    // For a file that this user may not write to, mincore reports every page as present, so it
    // can't be checked.
    if (access(path.c_str(), W_OK) == 0 && part_in_memory(path, 0) > 0.5)
      stayed.push_back(path.filename());
  }
  return stayed;
}

}  // namespace lmprof::record
