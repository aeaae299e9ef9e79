// Finds the builds of the probe and the recorder that this machine has for each platform.
#pragma once

#include <filesystem>
#include <string>

namespace lmprof::targets {

// `platform` is a name such as "aarch64-glibc", and `argv0` is this program's argv[0]. Both
// functions give the build's folder, or an empty path if there is none.
std::filesystem::path find_build(const std::string& platform, const std::string& argv0);
// The build for this processor and the other C library: musl if lmprof is built for glibc, and the
// reverse.
std::filesystem::path build_for_other_libc(const std::string& argv0);

}  // namespace lmprof::targets
