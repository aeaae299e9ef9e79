// Finds the package that installed a file, by searching the file lists that conda and pip keep.
#include "probe/engines/ggml/packages.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "probe/runtime/keep_errno.h"

namespace lmprof::probe::ggml {
namespace {

using PathBuffer = std::array<char, PATH_MAX>;

// Whether `value` occurs as a whole field in conda's JSON or pip's CSV.
bool has_value(std::string_view list, std::string_view value) {
  const auto is_edge = [&](std::size_t place) {
    return place >= list.size() || std::strchr("\",:} \r\n", list[place]) != nullptr;
  };
  for (std::size_t place = list.find(value); place != std::string_view::npos;
       place = list.find(value, place + 1)) {
    if ((place == 0 || is_edge(place - 1)) && is_edge(place + value.size())) return true;
  }
  return false;
}

// Whether the package lists that path and that size. The size rules out another build that was
// copied over the package's file.
bool lists_file(const char* list_file, std::string_view path, long long bytes) {
  const int descriptor = open(list_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return false;
  struct stat status {};
  const std::size_t length =
      fstat(descriptor, &status) == 0 ? static_cast<std::size_t>(status.st_size) : 0;
  void* memory = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor, 0);
  close(descriptor);
  if (memory == MAP_FAILED) return false;
  const std::string_view list(static_cast<const char*>(memory), length);
  std::array<char, 24> size{};
  std::snprintf(size.data(), size.size(), "%lld", bytes);
  const bool is_listed = has_value(list, path) && has_value(list, size.data());
  munmap(memory, length);
  return is_listed;
}

[[gnu::format(printf, 2, 3)]] bool format_path(PathBuffer& path, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = std::vsnprintf(path.data(), path.size(), format, arguments);
  va_end(arguments);
  return length > 0 && length < PATH_MAX;
}

// Resolves only the folder: the file may be a link into the package manager's cache.
bool resolve_folder(const char* file, PathBuffer& resolved) {
  const char* slash = std::strrchr(file, '/');
  PathBuffer folder;
  return slash != nullptr && format_path(resolved, "%.*s", static_cast<int>(slash - file), file) &&
         realpath(resolved.data(), folder.data()) != nullptr &&
         format_path(resolved, "%s%s", folder.data(), slash);
}

}  // namespace

PackageName find_package(const char* file, const Package& package) {
  const KeepErrno keep_errno;
  PackageName name{};
  PathBuffer root;
  struct stat status {};
  if (stat(file, &status) != 0 || !resolve_folder(file, root)) return name;
  const PackageManager& manager = package.manager;
  std::size_t end = std::strlen(root.data());
  for (int up = 0; up <= manager.depth; ++up) {
    end = std::string_view(root.data(), end).rfind('/');
    if (end == std::string_view::npos) return name;
  }
  root[end] = '\0';
  const char* in_package = &root[end + 1];

  PathBuffer path;
  DIR* folder =
      format_path(path, "%s/%s", root.data(), manager.records) ? opendir(path.data()) : nullptr;
  if (folder == nullptr) return name;
  while (const dirent* entry = readdir(folder)) {
    if (!std::string_view(entry->d_name).starts_with(package.prefix)) continue;
    const char* version = entry->d_name + package.prefix.size();
    std::size_t length = std::strspn(version, "0123456789.");
    if (length > 0 && version[length - 1] == '.') --length;
    if (length == 0 ||
        !format_path(path, "%s/%s/%s%s", root.data(), manager.records, entry->d_name,
                     manager.list) ||
        !lists_file(path.data(), in_package, status.st_size))
      continue;
    std::snprintf(name.data(), name.size(), "%s %.*s", package.label, static_cast<int>(length),
                  version);
  }
  closedir(folder);
  return name;
}

}  // namespace lmprof::probe::ggml
