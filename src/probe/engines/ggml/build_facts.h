// What the engines on ggml record alike about their build and their CPUs.
#pragma once

#include <array>
#include <string_view>

#include "probe/hooks/module.h"
#include "probe/runtime/session.h"

namespace lmprof::probe::ggml {

// A package manager's records, in which one entry is called `prefix` and then the version.
struct PackageRecords {
  const char* folder;  // relative to that of the package's file
  std::string_view prefix;
  const char* label;
};

using PackageName = std::array<char, 96>;

// Such as "conda package 9222". Empty if that manager did not install the file.
PackageName find_package(const char* file, const PackageRecords& records);

// `cpu` is the CPU back end.
void record_cpu_features(Id context, const Module& cpu);
void record_usable_cpus(Id context);

}  // namespace lmprof::probe::ggml
