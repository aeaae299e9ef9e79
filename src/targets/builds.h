// Where the builds of the probe and the recorder for each platform lie on this machine.
#pragma once

#include <filesystem>
#include <string>

namespace lmprof::targets {

// `platform` is such as "aarch64-glibc", and `own_name` this program's argv[0]. Both are empty if
// there is no such build.
std::filesystem::path find_build(const std::string& platform, const std::string& own_name);
// For this processor, and the one of glibc and musl that lmprof itself was not built for.
std::filesystem::path build_for_other_libc(const std::string& own_name);

}  // namespace lmprof::targets
