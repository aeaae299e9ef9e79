// Finds out which conda or pip package installed a file, to learn the engine's release. A packaged
// build seldom knows that itself: conda-forge's llama.cpp 9222 calls itself build 1.
#pragma once

#include <array>
#include <string_view>

namespace lmprof::probe::ggml {

struct PackageManager {
  int depth;            // how many folders lie between the package's root and the file
  const char* records;  // the folder in that root with a record for each package
  const char* list;     // added to a record's path, gives its list of files
};

inline constexpr PackageManager kConda{1, "conda-meta", ""};
inline constexpr PackageManager kPip{2, ".", "/RECORD"};

struct Package {
  PackageManager manager;
  std::string_view prefix;  // the start of its record's name, before the version
  const char* label;
};

using PackageName = std::array<char, 96>;

// The package's label and version, such as "conda package 9222". Empty unless the package lists a
// file with the path and size of `file`.
PackageName find_package(const char* file, const Package& package);

}  // namespace lmprof::probe::ggml
