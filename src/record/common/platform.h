// Which C library the recorder's probe is built for. The recorder itself may be linked with
// another.
#pragma once

#include <string_view>

namespace lmprof::record {

inline constexpr std::string_view kProbesLibc = LMPROF_LIBC;
inline constexpr bool kIsOnAndroid = kProbesLibc == "bionic";

}  // namespace lmprof::record
