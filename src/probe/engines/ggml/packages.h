// Which package installed a file. A packaged build seldom knows its release: conda-forge's
// llama.cpp 9222 calls itself build 1. The package manager's records do.
#pragma once

#include <array>
#include <string_view>

namespace lmprof::probe::ggml {

struct PackageManager {
  int depth;            // the folders between the root that its records start from, and the file
  const char* records;  // their folder, in that root
  const char* list;     // of the package's files, after the record's name
};

inline constexpr PackageManager kConda{1, "conda-meta", ""};
inline constexpr PackageManager kPip{2, ".", "/RECORD"};

struct Package {
  PackageManager manager;
  std::string_view prefix;  // of its record's name, before the version
  const char* label;
};

using PackageName = std::array<char, 96>;

// Such as "conda package 9222". Empty unless the package lists a file of that path and size.
PackageName find_package(const char* file, const Package& package);

}  // namespace lmprof::probe::ggml
